package translog

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"time"

	"github.com/digitorus/pkcs7"
	"github.com/digitorus/timestamp"
	"github.com/sigstore/timestamp-authority/v2/pkg/verification"
)

// The limits of a time stamp. One with a full chain of certificates has about 6 KiB and 12 levels.
const (
	maxStampSize  = 64 << 10
	maxStampDepth = 32
)

// CheckStamp returns the latest time at which an RFC 3161 authority under one of roots
// can have seen the checkpoint: its time plus its stated accuracy. reply is a DER TimeStampResp.
func (c Checkpoint) CheckStamp(reply []byte, roots []*x509.Certificate) (time.Time, error) {
	return c.CheckFreshStamp(reply, roots, nil)
}

// CheckFreshStamp is CheckStamp for the reply to a query with a nonce.
func (c Checkpoint) CheckFreshStamp(reply []byte, roots []*x509.Certificate, nonce *big.Int) (time.Time, error) {
	var stamp *timestamp.Timestamp
	reply, err := granted(reply)
	if err == nil {
		stamp, err = verification.VerifyTimestampResponse(reply, strings.NewReader(c.Body()), verification.VerifyOpts{Roots: roots, Nonce: nonce})
	}
	if err == nil {
		err = checkAttributes(stamp.RawToken)
	}
	if err != nil {
		return time.Time{}, fmt.Errorf("check the time stamp: %w", err)
	}
	return stamp.Time.Add(stamp.Accuracy.Abs()), nil
}

// granted makes a reply fit for the library, which refuses grantedWithMods and passes a negative status.
func granted(reply []byte) ([]byte, error) {
	var response struct {
		Status struct{ Code timestamp.Status }
		Token  asn1.RawValue `asn1:"optional"`
	}
	// The library's BER reader lets an element run past its parent, which can take exponential time.
	if rest, err := asn1.Unmarshal(reply, &response); err != nil || len(rest) > 0 || len(reply) > maxStampSize || !nestsProperly(reply, maxStampDepth) {
		return nil, fmt.Errorf("it is not DER of a reply of at most %d KiB", maxStampSize>>10)
	}
	switch code := response.Status.Code; {
	case code < timestamp.Granted:
		return nil, errors.New(code.String())
	case code == timestamp.GrantedWithMods:
		response.Status.Code = timestamp.Granted
		return asn1.Marshal(response)
	}
	return reply, nil
}

var (
	oidTSTInfo              = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 16, 1, 4}
	oidSigningCertificate   = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 16, 2, 12}
	oidSigningCertificateV2 = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 16, 2, 47}
)

// checkAttributes does what RFC 3161 and 5816 require and the library leaves out: the authority
// must have signed the token as a time stamp, and named in it the certificate that it comes with.
func checkAttributes(token []byte) error {
	signed, err := pkcs7.Parse(token)
	if err != nil {
		return err
	}
	var kind asn1.ObjectIdentifier
	if signed.UnmarshalSignedAttribute(pkcs7.OIDAttributeContentType, &kind) != nil || !kind.Equal(oidTSTInfo) {
		return errors.New("it was not signed as a time stamp")
	}
	var named struct {
		IDs []struct {
			Algorithm pkix.AlgorithmIdentifier `asn1:"optional"`
			Hash      []byte
		}
	}
	found := signed.UnmarshalSignedAttribute(oidSigningCertificateV2, &named) == nil || signed.UnmarshalSignedAttribute(oidSigningCertificate, &named) == nil
	for _, algorithm := range []crypto.Hash{crypto.SHA256, crypto.SHA1, crypto.SHA384, crypto.SHA512} {
		h := algorithm.New()
		h.Write(signed.GetOnlySigner().Raw) // the library has required one
		if found && len(named.IDs) > 0 && bytes.Equal(named.IDs[0].Hash, h.Sum(nil)) {
			return nil
		}
	}
	return errors.New("it does not name the certificate that it comes with")
}

// nestsProperly reports whether der is a run of elements that each lie within their parent.
func nestsProperly(der []byte, depth int) bool {
	for len(der) > 0 {
		var element asn1.RawValue
		rest, err := asn1.Unmarshal(der, &element)
		if err != nil || depth == 0 || (element.IsCompound && !nestsProperly(element.Bytes, depth-1)) {
			return false
		}
		der = rest
	}
	return true
}

// ParseRoots reads the PEM certificates of trusted time-stamp authorities.
func ParseRoots(file []byte) ([]*x509.Certificate, error) {
	var roots []*x509.Certificate
	for block, rest := pem.Decode(file); block != nil; block, rest = pem.Decode(rest) {
		root, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("certificate %d: %w", len(roots)+1, err)
		}
		roots = append(roots, root)
	}
	if len(roots) == 0 {
		return nil, errors.New("it holds no PEM certificate")
	}
	return roots, nil
}
