package attest

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"time"

	"certd/internal/canon"
)

const algorithm = "Ed25519"

// Document returns the node's public key document.
func (k *Keyring) Document() []byte {
	var w canon.Writer
	w.BeginObject("")
	w.String("nodeId", k.file.NodeID)
	w.String("activeKid", k.file.ActiveKID)
	w.String("logKey", Encode(k.PublicLogKey()))
	w.BeginArray("keys")
	status := "deprecated"
	for _, key := range k.file.Keys {
		// A key added after the active one is about to sign, on some replicas first.
		if key.KID == k.file.ActiveKID {
			status = "active"
		}
		key.write(&w, status)
	}
	w.EndArray()
	w.EndObject()
	return w.Value().Bytes()
}

func (key receiptKey) write(w *canon.Writer, status string) {
	public := key.Seed.key().Public().(ed25519.PublicKey)
	spki, _ := x509.MarshalPKIXPublicKey(public) // cannot fail for Ed25519
	if key.RevokedAt != "" {
		status = "revoked"
	}
	w.BeginObject("")
	w.String("kid", key.KID)
	w.String("alg", algorithm)
	w.String("algorithm", algorithm)
	w.String("use", "sig")
	w.String("status", status)
	w.Bool("revoked", key.RevokedAt != "")
	w.Optional("revokedAt", key.RevokedAt)
	w.String("publicKey", Encode(public))
	w.BeginObject("publicKeyJwk")
	w.String("crv", algorithm)
	w.String("kty", "OKP")
	w.String("x", Encode(public))
	w.EndObject()
	w.String("publicKeySpkiB64", base64.StdEncoding.EncodeToString(spki))
	w.String("createdAt", key.CreatedAt)
	w.String("notBefore", key.CreatedAt)
	w.String("validFrom", key.CreatedAt)
	w.Nullable("validTo", key.RevokedAt)
	w.EndObject()
}

// A Key is a trusted public key for receipts.
type Key struct {
	public  ed25519.PublicKey
	Revoked bool
	// RevokedAt is zero if the document does not say since when.
	RevokedAt time.Time
}

// Vouches reports whether the key counts for a receipt that a trusted outsider first saw at seenAt, which is zero if none did.
func (k Key) Vouches(seenAt time.Time) bool {
	return !k.Revoked || (!seenAt.IsZero() && seenAt.Before(k.RevokedAt))
}

// Verify checks an encoded signature over canonical JSON.
func (k Key) Verify(canonical []byte, signature string) bool {
	raw := decode(signature, ed25519.SignatureSize)
	return raw != nil && ed25519.Verify(k.public, canonical, raw)
}

// A Node is what a verifier was told about one signer.
type Node struct {
	Keys map[string]Key // by id
	// LogKey is nil for a node that keeps no log.
	LogKey ed25519.PublicKey
}

// A KeySet holds the trusted nodes by their ids.
type KeySet map[string]Node

// Trusted returns a set that trusts this node alone.
func (k *Keyring) Trusted() KeySet {
	set := KeySet{}
	if err := set.Add(k.Document()); err != nil {
		panic("attest: our own key document is unreadable: " + err.Error())
	}
	return set
}

// Add trusts the keys of a key document. Where two documents know a key, a revocation wins.
func (s KeySet) Add(file []byte) error {
	text, err := canon.Decode(file)
	if err != nil {
		return err
	}
	doc, err := canon.Parse(text)
	if err != nil {
		return err
	}
	id := doc.Get("nodeId").Text()
	if id == "" || doc.Get("keys").Kind() != canon.Array {
		return errors.New("it is not a key document, which has nodeId and keys; a node serves its own at /.well-known/nexart-node.json")
	}
	node := s[id]
	node.Keys = map[string]Key{} // a copy, so that a refused document adds nothing
	maps.Copy(node.Keys, s[id].Keys)
	if v := doc.Get("logKey"); v.Exists() {
		logKey := ed25519.PublicKey(decode(v.Text(), ed25519.PublicKeySize))
		if logKey == nil {
			return errors.New("/logKey: it must be 32 bytes in unpadded base64url")
		}
		if node.LogKey != nil && !node.LogKey.Equal(logKey) {
			return fmt.Errorf("/logKey: another document gives node %q a different one", id)
		}
		node.LogKey = logKey
	}
	for i, v := range doc.Get("keys").Items() {
		if err := node.add(v); err != nil {
			return fmt.Errorf("/keys/%d: %w", i, err)
		}
	}
	s[id] = node
	return nil
}

func (n Node) add(v canon.Value) error {
	encoded := v.Get("publicKey")
	if !encoded.Exists() {
		encoded = v.Get("publicKeyJwk").Get("x")
	}
	kid, key := v.Get("kid").Text(), Key{public: decode(encoded.Text(), ed25519.PublicKeySize)}
	if kid == "" || key.public == nil {
		return errors.New("a key needs a kid, and a publicKey of 32 bytes in unpadded base64url")
	}
	// A revocation that cannot be read must not leave the key trusted.
	if kind := v.Get("revoked").Kind(); kind != canon.Bool && kind != canon.Null && kind != canon.Absent {
		return errors.New("revoked must be true or false")
	}
	key.Revoked = v.Get("revoked").True() || v.Get("status").Is("revoked")
	if at := v.Get("revokedAt"); at.Exists() && at.Kind() != canon.Null && !at.Is("") {
		var err error
		if key.RevokedAt, err = time.Parse(time.RFC3339, at.Text()); err != nil {
			return errors.New("revokedAt must be an RFC 3339 time")
		}
		key.Revoked = true
	}

	old, known := n.Keys[kid]
	switch {
	case known && !old.public.Equal(key.public):
		return fmt.Errorf("another document has a different key under the id %q", kid)
	case !old.Revoked || (key.Revoked && key.RevokedAt.Before(old.RevokedAt)):
		n.Keys[kid] = key
	}
	return nil
}
