//go:build unix

package localpg

import (
	"bufio"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

const (
	tailLines    = 10
	drainTimeout = time.Second
)

// output relays PostgreSQL's log to certd's, so there is no file to rotate.
type output struct {
	// serving is false while PostgreSQL starts and stops, when its chatter is
	// logged at debug level.
	serving atomic.Bool

	pipe *os.File
	done chan struct{}
	last []string // the relay's until done is closed
}

func relay(pipe *os.File, log *zap.Logger) *output {
	o := &output{pipe: pipe, done: make(chan struct{})}
	go func() {
		defer close(o.done)
		defer pipe.Close()
		r := bufio.NewReader(pipe)
		for {
			piece, _, err := r.ReadLine() // a long line comes in pieces
			if err != nil {
				return
			}
			line := string(piece)
			o.last = append(o.last[max(0, len(o.last)-tailLines+1):], line)
			switch {
			case !o.serving.Load():
				log.Debug(line)
			case strings.HasPrefix(line, "LOG:"):
				log.Info(line)
			default:
				log.Warn(line)
			}
		}
	}()
	return o
}

// close waits for the last lines, but not for an orphan that keeps the pipe open.
func (o *output) close() {
	_ = o.pipe.SetReadDeadline(time.Now().Add(drainTimeout)) // the relay may have closed it
	<-o.done
}

// tail returns the last lines. Call it after close.
func (o *output) tail() string { return strings.Join(o.last, "\n") }
