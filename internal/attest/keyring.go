// Package attest holds a node's keys, signs receipts with them, and reads and
// writes the key documents that tell a verifier whom to trust.
package attest

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"certd/internal/canon"
	"certd/internal/cer"
)

const keyringFormat = "certd.keyring.v1"

// A Keyring is every secret of one node. It lives outside the database, so
// that write access to the database is not enough to forge anything.
type Keyring struct {
	file   keyringFile
	active ed25519.PrivateKey
	log    ed25519.PrivateKey
	macs   sync.Pool
}

type keyringFile struct {
	Format    string       `json:"format"`
	NodeID    string       `json:"nodeId"`
	ActiveKID string       `json:"activeKid"`
	Keys      []receiptKey `json:"keys"`
	LogSeed   secret       `json:"logSeed"`
	Secret    secret       `json:"secret"`
}

type receiptKey struct {
	KID       string `json:"kid"`
	Seed      secret `json:"seed"`
	CreatedAt string `json:"createdAt"`
	RevokedAt string `json:"revokedAt,omitempty"`
}

type secret [32]byte

func newSecret() (s secret) {
	_, _ = rand.Read(s[:]) // never fails
	return s
}

func (s secret) key() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(s[:]) }

// A node's id is part of each log's name, where a space, a plus or a slash would be ambiguous.
var nodeIDPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

// NewKeyring makes the keys of a new node. An empty nodeID gets a random one.
func NewKeyring(nodeID string, now time.Time) (*Keyring, error) {
	if nodeID == "" {
		nodeID = "certd-" + strings.ToLower(rand.Text()[:12])
	}
	k := &Keyring{file: keyringFile{Format: keyringFormat, NodeID: nodeID, LogSeed: newSecret(), Secret: newSecret()}}
	k.file.ActiveKID = k.Add(now)
	return k, k.load()
}

// ParseKeyring reads a keyring file.
func ParseKeyring(data []byte) (*Keyring, error) {
	k := new(Keyring)
	data, err := canon.Decode(data)
	if err == nil {
		err = json.Unmarshal(data, &k.file, json.RejectUnknownMembers(true))
	}
	if err != nil || k.file.Format != keyringFormat {
		// The decoder's message may quote a secret.
		return nil, fmt.Errorf("it is not a whole keyring of the format %s", keyringFormat)
	}
	return k, k.load()
}

func (k *Keyring) load() error {
	if !nodeIDPattern.MatchString(k.file.NodeID) {
		return fmt.Errorf("the node id %q must be 1 to 128 letters, digits, dots, dashes or underscores", k.file.NodeID)
	}
	if k.file.LogSeed == (secret{}) || k.file.Secret == (secret{}) ||
		slices.ContainsFunc(k.file.Keys, func(key receiptKey) bool { return key.Seed == secret{} }) {
		return errors.New("a secret is missing from the keyring")
	}
	k.log = k.file.LogSeed.key()
	for i, key := range k.file.Keys {
		if first, _ := k.find(key.KID); first != &k.file.Keys[i] {
			return fmt.Errorf("the keyring has key %q twice", key.KID)
		}
	}
	if err := (KeySet{}).Add(k.Document()); err != nil {
		return err
	}
	return k.Activate(k.file.ActiveKID)
}

// Marshal returns the keyring's file.
func (k *Keyring) Marshal() ([]byte, error) {
	data, err := json.Marshal(k.file, jsontext.WithIndent("  "))
	return append(data, '\n'), err
}

// NodeID returns the name under which this node signs.
func (k *Keyring) NodeID() string { return k.file.NodeID }

// ActiveKID returns the id of the key that signs receipts.
func (k *Keyring) ActiveKID() string { return k.file.ActiveKID }

// LogKey returns the key that signs checkpoints. It is never rotated, because witnesses pin it.
func (k *Keyring) LogKey() ed25519.PrivateKey { return k.log }

// PublicLogKey returns the key that checks checkpoints.
func (k *Keyring) PublicLogKey() ed25519.PublicKey { return k.log.Public().(ed25519.PublicKey) }

// Add makes a receipt key, which is published at once and signs once activated.
func (k *Keyring) Add(now time.Time) (kid string) {
	// Counting on from the highest id never reuses that of a key which was cut from the file.
	highest := len(k.file.Keys)
	for _, key := range k.file.Keys {
		n, _ := strconv.Atoi(strings.TrimPrefix(key.KID, "k"))
		highest = max(highest, n)
	}
	kid = "k" + strconv.Itoa(highest+1)
	k.file.Keys = append(k.file.Keys, receiptKey{KID: kid, Seed: newSecret(), CreatedAt: cer.FormatTime(now)})
	return kid
}

func (k *Keyring) find(kid string) (*receiptKey, error) {
	i := slices.IndexFunc(k.file.Keys, func(key receiptKey) bool { return key.KID == kid })
	if i < 0 {
		return nil, fmt.Errorf("the keyring has no key %q", kid)
	}
	return &k.file.Keys[i], nil
}

// Activate makes kid the key that signs receipts.
func (k *Keyring) Activate(kid string) error {
	key, err := k.find(kid)
	if err != nil {
		return err
	}
	if key.RevokedAt != "" {
		return fmt.Errorf("key %s is revoked; add a new one", kid)
	}
	k.file.ActiveKID, k.active = kid, key.Seed.key()
	return nil
}

// Revoke says that kid cannot be trusted from a time on. An earlier revocation stands.
func (k *Keyring) Revoke(kid string, from time.Time) error {
	key, err := k.find(kid)
	if err != nil {
		return err
	}
	if kid == k.file.ActiveKID {
		return fmt.Errorf("key %s still signs; add and activate another first", kid)
	}
	if at := cer.FormatTime(from); key.RevokedAt == "" || at < key.RevokedAt {
		key.RevokedAt = at
	}
	return nil
}

// Reinstate takes back the revocation of kid.
func (k *Keyring) Reinstate(kid string) error {
	key, err := k.find(kid)
	if err == nil {
		key.RevokedAt = ""
	}
	return err
}

// Sign signs canonical JSON with the active key. Whatever is not a receipt
// must have no member certificateHash or projectHash, or it could pass for one.
func (k *Keyring) Sign(canonical []byte) []byte { return ed25519.Sign(k.active, canonical) }

// MAC authenticates parts under the node's secret. Each use has a purpose of its own.
func (k *Keyring) MAC(purpose string, parts ...[]byte) []byte {
	// Every write needs a few, and keying an HMAC costs more than using it.
	mac, ok := k.macs.Get().(hash.Hash)
	if !ok {
		mac = hmac.New(sha256.New, k.file.Secret[:])
	}
	defer k.macs.Put(mac)
	mac.Reset()
	buf := append(append(make([]byte, 0, sha256.Size), purpose...), 0)
	mac.Write(buf)
	for _, part := range parts {
		mac.Write(binary.BigEndian.AppendUint64(buf[:0], uint64(len(part))))
		mac.Write(part)
	}
	return mac.Sum(buf[:0])
}

// Fingerprint tells this keyring from any other, and stays the same when keys are rotated.
func (k *Keyring) Fingerprint() []byte {
	return k.MAC("keyring", []byte(k.file.NodeID), k.file.LogSeed[:])
}

// Encode writes a key or a signature as the formats want it: unpadded base64url.
func Encode(b []byte) string { return base64.RawURLEncoding.EncodeToString(b) }

// decode reverses Encode. It takes only the one spelling, so that no edit goes unnoticed.
func decode(s string, size int) []byte {
	b, err := base64.RawURLEncoding.Strict().DecodeString(s)
	if err != nil || len(b) != size || len(s) != base64.RawURLEncoding.EncodedLen(size) {
		return nil
	}
	return b
}

// NewestKID returns the id of the key that was added last.
func (k *Keyring) NewestKID() string { return k.file.Keys[len(k.file.Keys)-1].KID }
