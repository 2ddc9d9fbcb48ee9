//go:build unix

package localpg

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"go.uber.org/zap"
)

const (
	// startTimeout leaves room to replay a full write-ahead log after a crash.
	startTimeout = 10 * time.Minute
	stopTimeout  = time.Minute

	firstRetry = 100 * time.Millisecond
	lastRetry  = 10 * time.Second
)

// enforced is passed on the command line, which no configuration file overrides.
var enforced = []string{
	"--listen_addresses=",
	"--port=" + port,
	// Relative to the cluster, so its length does not matter.
	"--unix_socket_directories=.",
	"--unix_socket_permissions=0700",

	"--fsync=on",
	"--full_page_writes=on",
	"--synchronous_commit=on",

	// The log goes to certd's and must hold no content. An ERROR can quote a
	// value, and its client is told anyway; "log" ranks above it.
	"--logging_collector=off",
	"--log_destination=stderr",
	"--log_line_prefix=",
	"--log_min_messages=log",
	"--log_min_error_statement=panic",
	"--log_error_verbosity=terse",
	"--log_parameter_max_length=0",
	"--log_parameter_max_length_on_error=0",
}

// postmaster is one run of PostgreSQL.
type postmaster struct {
	cmd    *exec.Cmd
	output *output
	exited chan struct{}
	err    error // set before exited is closed
}

// supervise starts PostgreSQL and keeps it running until stop is called.
func (c *cluster) supervise(ctx context.Context) (stop func() error, err error) {
	p, err := c.launch(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan error, 1)
	go func() {
		for p != nil {
			select {
			case <-ctx.Done():
				stopped <- c.shutDown(p)
				return
			case <-p.exited:
				c.log.Error("PostgreSQL ended; restarting it", zap.Stringer("status", p.cmd.ProcessState))
				p = c.relaunch(ctx, p)
			}
		}
		stopped <- c.sweep()
	}()
	return func() error { cancel(); return <-stopped }, nil
}

// relaunch tries until PostgreSQL runs again. It returns nil once ctx ends.
func (c *cluster) relaunch(ctx context.Context, dead *postmaster) *postmaster {
	dead.output.close()
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		p, err := c.launch(ctx)
		if err == nil {
			c.log.Info("PostgreSQL is running again")
			return p
		}
		if ctx.Err() == nil {
			c.log.Error("PostgreSQL did not restart; trying again", zap.Error(err))
		}
	}
}

// launch starts PostgreSQL and waits until it accepts connections.
func (c *cluster) launch(ctx context.Context) (*postmaster, error) {
	p, err := c.spawn(ctx)
	if err != nil {
		return nil, err
	}
	slow := fmt.Errorf("PostgreSQL was not ready after %v", startTimeout)
	err = poll(ctx, startTimeout, slow, func() (bool, error) {
		select {
		case <-p.exited:
			return false, fmt.Errorf("PostgreSQL ended while starting in %s (%v)", c.dir, p.cmd.ProcessState)
		default:
			return answers(ctx, c.url), nil
		}
	})
	if err != nil {
		_ = c.shutDown(p) // the failure to start is the one to report
		return nil, fmt.Errorf("%w\n%s", err, p.output.tail())
	}
	p.output.serving.Store(true)
	return p, nil
}

func (c *cluster) spawn(ctx context.Context) (*postmaster, error) {
	dir, info, err := c.claim(ctx)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer w.Close()
	args := append([]string{"--cluster_name=" + clusterName(info)}, enforced...)
	p := &postmaster{
		cmd:    c.account.commandIn(context.WithoutCancel(ctx), dir, filepath.Join(c.bin.dir, "postgres"), args...),
		output: relay(r, c.log.Named("postgres")),
		exited: make(chan struct{}),
	}
	p.cmd.Stderr = w
	started := make(chan error)
	go func() {
		// Pdeathsig fires when the starting thread ends, not the process. Holding
		// the thread stops another goroutine from locking it and taking it down.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		started <- err
		if err == nil {
			p.err = p.cmd.Wait()
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("run PostgreSQL: %w", err)
	}
	return p, nil
}

// shutDown asks for a fast shutdown, and leaves no process behind even if that fails.
func (c *cluster) shutDown(p *postmaster) error {
	defer p.output.close()
	p.output.serving.Store(false)
	_ = p.cmd.Process.Signal(syscall.SIGINT) // it may have just ended
	select {
	case <-p.exited:
		if p.err == nil {
			return nil
		}
		// Committed data is safe in the write-ahead log.
		c.log.Warn("PostgreSQL did not end cleanly", zap.Error(p.err))
		return c.sweep()
	case <-time.After(stopTimeout):
		return errors.Join(fmt.Errorf("PostgreSQL did not stop within %v and will recover at the next start", stopTimeout), c.sweep())
	}
}

// sweep ends whatever is left of the last run.
func (c *cluster) sweep() error {
	dir, _, err := c.claim(context.Background())
	if err != nil {
		return fmt.Errorf("stop PostgreSQL: %w", err)
	}
	return dir.Close()
}
