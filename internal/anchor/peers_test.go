package anchor_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"io"
	"math/big"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"filippo.io/torchwood"
	"github.com/digitorus/timestamp"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"certd/internal/anchor"
	"certd/internal/translog"
)

// A fault answers in a peer's place. healthy makes the reply that the peer would have given.
type fault func(w http.ResponseWriter, r *http.Request, healthy func() []byte)

func down(w http.ResponseWriter, _ *http.Request, _ func() []byte) {
	w.WriteHeader(http.StatusServiceUnavailable)
}

func silent(_ http.ResponseWriter, r *http.Request, _ func() []byte) { <-r.Context().Done() }

// A fake is a small peer that can be made to misbehave. test/peers has the real ones.
type fake struct {
	fault atomic.Pointer[fault]
	calls atomic.Int64
}

func (f *fake) suffer(fault fault) { f.fault.Store(&fault) }
func (f *fake) recover()           { f.fault.Store(nil) }

func (f *fake) serve(t *testing.T, answer func(body []byte) (int, []byte)) *url.URL {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.calls.Add(1)
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		if fault := f.fault.Load(); fault != nil {
			(*fault)(w, r, func() []byte {
				_, reply := answer(body)
				return reply
			})
			return
		}
		status, reply := answer(body)
		w.WriteHeader(status)
		_, _ = w.Write(reply)
	}))
	t.Cleanup(server.Close)
	return must(url.Parse(server.URL))
}

type witness struct {
	fake
	anchor.Witness
	signer *torchwood.CosignatureSigner
	mu     sync.Mutex
	seen   map[translog.Origin]tlog.Tree
}

func newWitness(t *testing.T, name string) *witness {
	seed := make([]byte, ed25519.SeedSize)
	rand.Read(seed)
	w := &witness{signer: must(torchwood.NewCosignatureSigner(name, ed25519.NewKeyFromSeed(seed))), seen: map[translog.Origin]tlog.Tree{}}
	w.Key, w.URL = must(translog.ParseWitness(w.signer.Verifier().String())), w.serve(t, w.addCheckpoint)
	return w
}

func (w *witness) addCheckpoint(body []byte) (int, []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	head, signed, _ := bytes.Cut(body, []byte("\n\n"))
	lines, c := strings.Split(string(head), "\n"), must(translog.ReadCheckpoint(signed))
	old := w.seen[c.Origin]
	if lines[0] != "old "+strconv.FormatInt(old.N, 10) {
		return http.StatusConflict, fmt.Appendln(nil, old.N)
	}
	var proof tlog.TreeProof
	for _, line := range lines[1:] {
		proof = append(proof, must(tlog.ParseHash(line)))
	}
	if old.N > 0 && tlog.CheckTree(proof, c.N, c.Hash, old.N, old.Hash) != nil {
		return http.StatusUnprocessableEntity, nil
	}
	w.seen[c.Origin] = c.Tree
	return http.StatusOK, must(note.Sign(&note.Note{Text: c.Body()}, w.signer))[len(c.Body())+1:]
}

type authority struct {
	fake
	anchor.Authority
}

// newAuthority returns an authority that lets change edit each stamp before it is signed.
func newAuthority(t *testing.T, change func(*timestamp.Timestamp)) *authority {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	issue := func(c, parent *x509.Certificate) *x509.Certificate {
		c.SerialNumber, c.NotBefore, c.NotAfter = big.NewInt(1), time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
		return must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, c, parent, key.Public(), key))))
	}
	root := &x509.Certificate{Subject: pkix.Name{CommonName: "root"}, IsCA: true, BasicConstraintsValid: true}
	root = issue(root, root)
	onlyTimeStamping := pkix.Extension{Id: asn1.ObjectIdentifier{2, 5, 29, 37}, Critical: true,
		Value: must(asn1.Marshal([]asn1.ObjectIdentifier{{1, 3, 6, 1, 5, 5, 7, 3, 8}}))}
	leaf := issue(&x509.Certificate{Subject: pkix.Name{CommonName: "tsa"}, ExtraExtensions: []pkix.Extension{onlyTimeStamping}}, root)

	a := new(authority)
	a.Roots, a.URL = []*x509.Certificate{root}, a.serve(t, func(body []byte) (int, []byte) {
		query := must(timestamp.ParseRequest(body))
		stamp := timestamp.Timestamp{HashAlgorithm: query.HashAlgorithm, HashedMessage: query.HashedMessage, Nonce: query.Nonce,
			Time: time.Now(), Policy: asn1.ObjectIdentifier{1, 2, 3}, AddTSACertificate: query.Certificates}
		if change != nil {
			change(&stamp)
		}
		return http.StatusOK, must(stamp.CreateResponseWithOpts(leaf, key, crypto.SHA256))
	})
	return a
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
