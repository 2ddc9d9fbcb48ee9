package main

import (
	"crypto/ed25519"
	"strings"
	"testing"
	"time"

	"filippo.io/torchwood"
)

func TestAnchorFlags(t *testing.T) {
	t.Parallel()
	signer, err := torchwood.NewCosignatureSigner("ops@httpd.example/w1", ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		t.Fatal(err)
	}
	vkey := signer.Verifier().String()
	const address = "https://user:hush@witness.example/w1"

	config, err := anchorFlags{Witness: []string{vkey + "@" + address}, AnchorInterval: time.Second}.anchors()
	if err != nil || config.Witnesses[0].URL.String() != address || config.Witnesses[0].Key.Name() != "ops@httpd.example/w1" {
		t.Errorf("got %+v, %v", config, err)
	}
	if config, err := (anchorFlags{AnchorInterval: time.Second}).anchors(); err != nil || config.Enabled() {
		t.Errorf("without flags, got %+v, %v", config, err)
	}
	for _, c := range []struct {
		want  string
		flags anchorFlags
	}{
		{"needs an http or https URL", anchorFlags{Witness: []string{vkey}, AnchorInterval: time.Second}},
		{"needs an http or https URL", anchorFlags{Witness: []string{vkey + "@ftp://user:hush@witness.example"}, AnchorInterval: time.Second}},
		{"not a witness's Ed25519 cosignature key", anchorFlags{Witness: []string{"name@" + address}, AnchorInterval: time.Second}},
		{"given twice", anchorFlags{Witness: []string{vkey + "@" + address, vkey + "@" + address}, AnchorInterval: time.Second}},
		{"needs --tsa-root", anchorFlags{TSAURL: address, AnchorInterval: time.Second}},
		{"must be an http or https URL", anchorFlags{TSAURL: "tsa.example", AnchorInterval: time.Second}},
		{"above zero", anchorFlags{}},
	} {
		if _, err := c.flags.anchors(); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%+v: got %v, want %q and no password", c.flags, err, c.want)
		}
	}
}
