//go:build unix

package main

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"certd/internal/bintest"
)

func TestRotateAndRevoke(t *testing.T) {
	t.Parallel()
	sh := outside(t)
	sh.Certd("keyring", "init").Want(exitFailed, "never replaced")
	// run is one life of the server, which seals a record and publishes its keys.
	run := func(file, kid string) {
		t.Helper()
		server := sh.Serve()
		sh.Write(file, seal(server.With(adminKey), file).Is("receipt/attestorKeyId", kid).String())
		sh.Write("keys.json", server.Get("/.well-known/nexart-node.json").Want(http.StatusOK).String())
		server.Post("/verify?require=signed", sh.Read(file)).Want(http.StatusOK).Is("ok", "true")
		server.Stop()
	}
	run("first.json", "k1")
	sh.Write("stale-keys.json", sh.Read("keys.json"))

	kid := sh.Certd("keyring", "add").Line()
	run("added.json", "k1")
	sh.Certd("keyring", "revoke", "k1").Want(exitFailed, "still signs")
	sh.Certd("keyring", "activate", "k9").Want(exitFailed, "no key")
	sh.Certd("keyring", "activate", kid).Want(0)
	run("activated.json", kid)
	sh.Certd("verify", "--keys", "keys.json", "first.json", "added.json", "activated.json").Want(0)
	sh.Certd("verify", "--keys", "stale-keys.json", "activated.json").Want(exitFailed)

	sh.Certd("keyring", "revoke", "k1").Want(0, "Every receipt by key k1 now fails")
	sh.Certd("keyring", "activate", "k1").Want(exitFailed, "revoked")
	run("revoked.json", kid)
	sh.Certd("verify", "--keys", "keys.json", "activated.json", "revoked.json").Want(0)
	// Nothing outside saw this receipt before the revocation, so the thief could have backdated it.
	sh.Certd("verify", "--keys", "keys.json", "first.json").Want(exitFailed, "revoked")
	if public := sh.Certd("keyring", "public").Line(); public != sh.Read("keys.json") {
		t.Errorf("keyring public printed %s, but the server published %s", public, sh.Read("keys.json"))
	}
	sh.Script("certd keyring reinstate k1 && certd keyring public > again.json && certd verify --keys again.json first.json").Want(0, "VERIFIED")
}

func TestAChangeReachesTheFileBehindALink(t *testing.T) {
	t.Parallel()
	sh := bintest.New(t)
	sh.Script("certd keyring init --keyring real.json; ln -s real.json link.json").Want(0)
	kid := sh.Certd("keyring", "add", "--keyring", "link.json").Line()
	if !strings.Contains(sh.Read("real.json"), `"`+kid+`"`) {
		t.Error("the new key is not in the file that the link led to, which is the one that gets backed up")
	}
	if info, err := os.Stat(sh.Path("real.json")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the changed keyring should have mode 600: %v, %v", info, err)
	}
}
