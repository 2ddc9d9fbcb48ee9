//go:build unix

package bintest

import (
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Patience bounds every wait. It is long because it only ever ends a test that has already failed.
const Patience = 3 * time.Minute

// Eventually polls for a state that nothing announces.
func Eventually(t testing.TB, what string, reached func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !reached(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// A stream is what a process has written so far.
type stream struct {
	mu   sync.Mutex
	text strings.Builder
	grew chan struct{}
}

func (s *stream) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.grew != nil {
		close(s.grew)
		s.grew = nil
	}
	return s.text.Write(data)
}

func (s *stream) read() (text string, grew <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.grew == nil {
		s.grew = make(chan struct{})
	}
	return s.text.String(), s.grew
}

// A Process is a running program. It is stopped when the test ends.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr stream
	ended          chan struct{}
}

// Start runs a program in the background.
func (s Shell) Start(program string, args ...string) *Process {
	s.T.Helper()
	p := &Process{t: s.T, cmd: exec.Command(program, args...), ended: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = s.Dir, s.env, &p.stdout, &p.stderr
	if s.stdin != nil {
		p.cmd.Stdin = s.stdin
	}
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: s.account}
	p.cmd.WaitDelay = 5 * time.Second
	dieWithTest(p.cmd.SysProcAttr)
	s.must(p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // the status is in ProcessState
		close(p.ended)
	}()
	s.T.Cleanup(func() {
		if p.Running() {
			p.Signal(syscall.SIGINT)
			if result := p.Wait(); s.T.Failed() {
				s.T.Log(result)
			}
		}
	})
	return p
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Running reports whether the process has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// Signal signals the process's group, as a terminal does.
func (p *Process) Signal(signal syscall.Signal) {
	if p.Running() {
		_ = syscall.Kill(-p.PID(), signal) // it may have just ended
	}
}

// Kill is kill -9. It fails the test if the process had ended by itself.
func (p *Process) Kill() {
	p.t.Helper()
	p.Signal(syscall.SIGKILL)
	p.Wait().Want(-1)
}

// Stop asks the process to end, and fails the test unless it does so cleanly.
func (p *Process) Stop() Result {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait().Want(0)
}

// Wait returns once the process has ended.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(Patience):
		p.Signal(syscall.SIGKILL)
		p.t.Fatalf("gave up waiting for the end of %s", p.soFar())
	}
	result := p.soFar()
	result.Status = p.cmd.ProcessState.ExitCode()
	return result
}

func (p *Process) soFar() Result {
	r := Result{t: p.t, command: p.cmd.String()}
	r.Stdout, _ = p.stdout.read()
	r.Stderr, _ = p.stderr.read()
	return r
}

// Printed waits for a pattern on standard output, and returns its last group.
func (p *Process) Printed(pattern string) string {
	p.t.Helper()
	return p.await(&p.stdout, pattern)
}

// Logged waits for a pattern on standard error, and returns its last group.
func (p *Process) Logged(pattern string) string {
	p.t.Helper()
	return p.await(&p.stderr, pattern)
}

func (p *Process) await(s *stream, pattern string) string {
	p.t.Helper()
	re, late := regexp.MustCompile(pattern), time.After(Patience)
	for {
		running := p.Running()
		text, grew := s.read()
		if match := re.FindStringSubmatch(text); match != nil {
			return match[len(match)-1]
		} else if !running {
			p.t.Fatalf("ended without writing %q: %s", pattern, p.Wait())
		}
		select {
		case <-grew:
		case <-p.ended:
		case <-late:
			p.t.Fatalf("gave up waiting for %q from %s", pattern, p.soFar())
		}
	}
}

// A Result is how a process ended. Status is -1 if a signal ended it.
type Result struct {
	Status         int
	Stdout, Stderr string

	t       testing.TB
	command string
}

func (r Result) String() string {
	tail := func(s string) string { return s[max(0, len(s)-1500):] }
	return r.command + "\nstdout: " + tail(r.Stdout) + "\nstderr: " + tail(r.Stderr)
}

// Want ends the test unless the process had a status and wrote each phrase, on either stream.
func (r Result) Want(status int, phrases ...string) Result {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("exit status %d, want %d: %s", r.Status, status, r)
	}
	for _, phrase := range phrases {
		if !strings.Contains(r.Stdout+r.Stderr, phrase) {
			r.t.Fatalf("no %q in the output of %s", phrase, r)
		}
	}
	return r
}

// Without fails the test if the process wrote any of the phrases.
func (r Result) Without(phrases ...string) Result {
	r.t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(r.Stdout+r.Stderr, phrase) {
			r.t.Errorf("%q is in the output of %s", phrase, r)
		}
	}
	return r
}

// Line returns the output of a command that must succeed and print exactly one line.
func (r Result) Line() string {
	r.t.Helper()
	line, rest, ended := strings.Cut(r.Want(0).Stdout, "\n")
	if line == "" || !ended || rest != "" {
		r.t.Fatalf("want one line of output from %s", r)
	}
	return line
}
