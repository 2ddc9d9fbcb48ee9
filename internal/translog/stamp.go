package translog

import (
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sigstore/timestamp-authority/v2/pkg/verification"
)

// The limits of a time stamp. One with a full chain of certificates has about 6 KiB and 12 levels.
const (
	maxStampSize  = 64 << 10
	maxStampDepth = 32
)

// CheckStamp returns the time at which an RFC 3161 authority under one of roots
// saw the checkpoint. reply is the authority's DER TimeStampResp.
func (c Checkpoint) CheckStamp(reply []byte, roots []*x509.Certificate) (time.Time, error) {
	// The library's BER reader lets an element run past its parent, which can take exponential time.
	if len(reply) > maxStampSize || !nestsProperly(reply, maxStampDepth) {
		return time.Time{}, fmt.Errorf("check the time stamp: it is not DER of at most %d KiB", maxStampSize>>10)
	}
	stamp, err := verification.VerifyTimestampResponse(reply, strings.NewReader(c.Body()), verification.VerifyOpts{Roots: roots})
	if err != nil {
		return time.Time{}, fmt.Errorf("check the time stamp: %w", err)
	}
	return stamp.Time, nil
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
