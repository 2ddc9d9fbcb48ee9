package peers_test

import (
	"crypto/ed25519"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"filippo.io/torchwood"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"certd/internal/anchor"
	"certd/internal/node"
	"certd/internal/nodetest"
	"certd/internal/translog"
	"certd/internal/verify"
)

// startAgent serves one key as an ssh-agent, and returns its socket.
func startAgent(t *testing.T, key ed25519.PrivateKey) string {
	keys := agent.NewKeyring()
	if err := keys.Add(agent.AddedKey{PrivateKey: key}); err != nil {
		t.Fatal(err)
	}
	dir := must(os.MkdirTemp("", "agent")) //nolint:usetesting // a test's own directory can be too long for a socket
	listener := must(net.Listen("unix", filepath.Join(dir, "socket")))
	t.Cleanup(func() {
		listener.Close()
		os.RemoveAll(dir)
	})
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			_ = agent.ServeAgent(keys, conn) // ends with an error when the witness stops
		}
	}()
	return listener.Addr().String()
}

// startWitness runs torchwood's litewitness, told of the log of s.
func startWitness(t *testing.T, s nodetest.Client) anchor.Witness {
	t.Helper()
	const name = "witness.example"
	db, log := filepath.Join(t.TempDir(), "witness.db"), s.Get("/v1/log")
	run(t, ".", "go", "tool", "witnessctl", "add-log", "-db", db, "-origin", log.Text("origin"))
	run(t, ".", "go", "tool", "witnessctl", "add-key", "-db", db, "-origin", log.Text("origin"), "-key", log.Text("verifierKey"))
	program := run(t, ".", "go", "tool", "-n", "litewitness")

	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	address := free.Addr().String()
	free.Close()
	command := exec.CommandContext(t.Context(), program, "-name", name, "-db", db, "-listen", address,
		"-ssh-agent", startAgent(t, key), "-key", ssh.FingerprintSHA256(must(ssh.NewPublicKey(public))))
	command.Stderr = t.Output()
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = command.Wait() }) // it is killed with the test's context
	await(t, "litewitness to listen", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	vkey := must(torchwood.NewCosignatureSigner(name, key)).Verifier().String()
	return anchor.Witness{Key: must(translog.ParseWitness(vkey)), URL: &url.URL{Scheme: "http", Host: address}}
}

func withAnchors(authority *anchor.Authority, witnesses ...anchor.Witness) func(*node.Config) {
	return func(c *node.Config) {
		c.Anchors = anchor.Config{Witnesses: witnesses, Authority: authority, Interval: interval}
	}
}

func trusting(witnesses ...anchor.Witness) (trust verify.Trust) {
	for _, w := range witnesses {
		trust.Witnesses = append(trust.Witnesses, w.Key)
	}
	return trust
}

func TestLitewitnessCosigns(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	witness, stranger := startWitness(t, s.Client), startWitness(t, s.Client)
	path := seal(s.Client)

	// Each new replica has to learn from a 409 where the witness is.
	for _, sizes := range [][]int{{3, 4, 255}, {256, 257, 700}} {
		replica := s.Replica(withAnchors(nil, witness))
		for _, size := range sizes {
			growTo(s, size)
			awaitAnchor(t, s.Client, "cosigned")
			v := verdict(s, path, trusting(witness))
			if v.Assurance != verify.Witnessed || v.Log.Size != int64(size) || !slices.Equal(v.Log.Witnesses, []string{"witness.example"}) {
				t.Fatalf("at %d entries: %s, under %+v", size, v.Summary, v.Log)
			}
		}
		replica.Stop()
		if warnings := replica.Logs.FilterMessage("a checkpoint was not anchored").All(); len(warnings) > 0 {
			t.Errorf("the witness refused: %v", warnings[0].ContextMap())
		}
	}
	for name, trust := range map[string]verify.Trust{"no witness": {}, "another key of the same name": trusting(stranger)} {
		if v := verdict(s, path, trust); v.Assurance != verify.Logged {
			t.Errorf("trusting %s gives %v, want logged", name, v.Assurance)
		}
	}
}

func TestLitewitnessRefusesAFork(t *testing.T) {
	t.Parallel()
	honest := nodetest.Start(t)
	witness := startWitness(t, honest.Client)
	growTo(honest, 10)
	honest.Replica(withAnchors(nil, witness))
	awaitAnchor(t, honest.Client, "cosigned")

	// The operator signs a second history with the same keys, under the same origin.
	fork := nodetest.Start(t, func(c *node.Config) { c.Store.Keyring = honest.Config.Store.Keyring }, withAnchors(nil, witness))
	path := seal(fork.Client)
	for _, step := range []struct {
		size int64
		want string
	}{{5, "more than the log has"}, {10, "another history"}, {15, "another history"}} {
		growTo(fork, int(step.size))
		await(t, "a refusal that says "+step.want, func() bool {
			for _, line := range fork.Logs.FilterMessage("a checkpoint was not anchored").All() {
				if fields := line.ContextMap(); fields["size"] == step.size && strings.Contains(fields["error"].(string), step.want) {
					return true
				}
			}
			return false
		})
	}
	fork.Get("/v1/log").Want(http.StatusOK).Is("anchor", "")
	if v := verdict(fork, path, trusting(witness)); v.Assurance != verify.Logged {
		t.Errorf("a record of the fork is %v, want logged", v.Assurance)
	}

	growTo(honest, 20)
	awaitAnchor(t, honest.Client, "cosigned")
}
