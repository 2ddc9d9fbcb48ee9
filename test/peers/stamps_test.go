package peers_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"certd/internal/anchor"
	"certd/internal/translog"
)

// stamp has OpenSSL stamp a checkpoint, which it leaves in stamp.tsr.
func stamp(t *testing.T, settings ...string) (c translog.Checkpoint, reply []byte, authority *anchor.Authority, dir string) {
	t.Helper()
	authority, dir = startAuthority(t, settings...)
	signer := must(translog.NewSigner(translog.Origin{NodeID: "node", Tenant: "acme"}, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))
	c = must(signer.Checkpoint(translog.Tree{}))
	write(t, dir, "body.txt", c.Body())
	openssl(t, dir, "ts -query -data body.txt -sha256 -cert -out query.tsq")
	openssl(t, dir, "ts -reply -config tsa.conf -queryfile query.tsq -out stamp.tsr")
	return c, read(dir, "stamp.tsr"), authority, dir
}

func openssl(t *testing.T, dir, args string) {
	t.Helper()
	run(t, dir, "openssl", strings.Fields(args)...)
}

func read(dir, name string) []byte { return must(os.ReadFile(filepath.Join(dir, name))) }

func TestEachKindOfStampIsRead(t *testing.T) {
	t.Parallel()
	for settings, accuracy := range map[string]time.Duration{
		"ess_cert_id_alg = sha1":   0,
		"ess_cert_id_alg = sha512": 0,
		"certs = root.pem\ness_cert_id_chain = yes\nordering = yes\ntsa_name = yes\nclock_precision_digits = 6": 0,
		"accuracy = secs:3600, millisecs:500": time.Hour + 500*time.Millisecond,
	} {
		before := time.Now().Truncate(time.Second)
		c, reply, authority, _ := stamp(t, settings)
		at, err := c.CheckStamp(reply, authority.Roots)
		if made := at.Add(-accuracy); err != nil || made.Before(before) || made.After(time.Now()) {
			t.Errorf("%s: got %v, %v; want %v after it was made", settings, at, err, accuracy)
		}
	}
}

func TestAStampHoldsOnlyAsRFC3161Says(t *testing.T) {
	t.Parallel()
	c, reply, authority, dir := stamp(t)
	withStatus := func(status int, token []byte) []byte {
		inside := slices.Concat(must(asn1.Marshal([]int{status})), token)
		return must(asn1.Marshal(asn1.RawValue{Tag: asn1.TagSequence, IsCompound: true, Bytes: inside}))
	}
	openssl(t, dir, "ts -reply -in stamp.tsr -token_out -out token.der")
	token := read(dir, "token.der")

	// The same key and content, signed in other ways.
	openssl(t, dir, "cms -verify -noverify -inform DER -in token.der -out content.der")
	signedWith := func(options string) []byte {
		openssl(t, dir, "cms -sign -binary -nodetach -in content.der -signer tsa.pem -inkey tsa.key -outform DER -out other.der "+options)
		return withStatus(0, read(dir, "other.der"))
	}
	const asStamp, namingTheCertificate = "-econtent_type id-smime-ct-TSTInfo ", "-cades "

	// The same key, issuer and serial number, in a certificate that lasts longer.
	serial := strings.TrimPrefix(run(t, dir, "openssl", "x509", "-in", "tsa.pem", "-noout", "-serial"), "serial=")
	openssl(t, dir, "req -x509 -key tsa.key -days 9 -outform DER -out twin.der -set_serial 0x"+serial+asAuthority)
	original, _ := pem.Decode(read(dir, "tsa.pem"))
	swapped := bytes.Replace(reply, original.Bytes, read(dir, "twin.der"), 1)

	for name, test := range map[string]struct {
		reply []byte
		want  string
	}{
		"granted":                    {withStatus(0, token), "<nil>"},
		"granted with modifications": {withStatus(1, token), "<nil>"},
		"rejected":                   {withStatus(2, nil), "the request is rejected"},
		"a status below all":         {withStatus(-1, token), "unknown status: -1"},
		"a status above all":         {withStatus(6, token), "unknown status: 6"},
		"signed again":               {signedWith(asStamp + namingTheCertificate), "<nil>"},
		"signed as plain data":       {signedWith(namingTheCertificate), "not signed as a time stamp"},
		"naming no certificate":      {signedWith(asStamp), "does not name the certificate"},
		"with another certificate":   {swapped, "does not name the certificate"},
	} {
		if _, err := c.CheckStamp(test.reply, authority.Roots); !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%s: got %v, want %s", name, err, test.want)
		}
	}
}
