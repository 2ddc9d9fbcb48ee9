//go:build faults && linux

package faults

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"certd/internal/bintest"
)

const adminKey = "an-admin-key-for-these-tests"

// newShell returns an operator's shell, with a new keyring and the given variables.
func newShell(t *testing.T, variables ...string) bintest.Shell {
	t.Helper()
	sh := bintest.New(t).With("CERTD_KEYRING=keyring.json", "CERTD_BOOTSTRAP_KEY="+adminKey, "CERTD_LOG_LEVEL=warn").With(variables...)
	sh.Certd("keyring", "init").Want(0)
	return sh
}

// A fleet is replicas behind a load balancer, which knows which of them are meant to be up.
type fleet struct {
	sh       bintest.Shell
	replicas []atomic.Pointer[bintest.Server]
}

// newFleet starts all replicas at the same moment.
func newFleet(t *testing.T, size int, variables ...string) *fleet {
	t.Helper()
	f := &fleet{newShell(t, variables...), make([]atomic.Pointer[bintest.Server], size)}
	var starting []*bintest.Process
	for range size {
		starting = append(starting, f.sh.Launch())
	}
	for i, process := range starting {
		f.replicas[i].Store(process.Listening())
	}
	return f
}

func (f *fleet) start(i int) { f.replicas[i].Store(f.sh.Serve()) }

func (f *fleet) kill(i int) { f.replicas[i].Swap(nil).Kill() }

// roll restarts the replicas one by one.
func (f *fleet) roll() {
	for i := range f.replicas {
		f.replicas[i].Swap(nil).Stop().Without(`"panic"`)
		f.start(i)
	}
}

// send makes one attempt at the first replica that is up, counting from the given one.
// excused says that the test ended that replica meanwhile.
func (f *fleet) send(from int, secret, method, path, body string) (answer bintest.Answer, excused bool) {
	for ; ; from++ {
		slot := &f.replicas[from%len(f.replicas)]
		server := slot.Load()
		if server == nil {
			continue // only one is ever down
		}
		request, err := http.NewRequestWithContext(f.sh.T.Context(), method, server.URL+path, strings.NewReader(body))
		if err != nil {
			return bintest.Answer{Err: err}, false
		}
		request.Header.Set("Authorization", "Bearer "+secret)
		answer = bintest.Read(server.HTTP.Do(request)) //nolint:bodyclose // Read closes it
		return answer, slot.Load() != server
	}
}
