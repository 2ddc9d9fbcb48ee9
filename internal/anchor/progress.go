package anchor

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"certd/internal/auth"
	"certd/internal/translog"
)

const (
	// maxCalls bounds the calls to one peer at a time, over all tenants.
	maxCalls = 8
	// maxRest is the most rounds that a failing peer is left alone.
	maxRest = 5
)

// A follower is a peer, and how far it has followed each tenant's log as this replica knows it.
type follower struct {
	peer
	calls    chan struct{}
	failures prometheus.Counter

	mu   sync.Mutex
	logs map[auth.Tenant]*progress
}

type progress struct {
	// vouched is the body of the last checkpoint that the peer vouched for, and size the last size it was seen at.
	vouched string
	size    int64
	// behind is when the log was first found to be beyond that, or zero.
	behind time.Time
	// busy is set while a call is under way.
	busy           bool
	failures, rest int
}

func (f *follower) update(t auth.Tenant, change func(*progress)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.logs[t] == nil {
		f.logs[t] = new(progress)
	}
	change(f.logs[t])
}

// due notes that the log is at c, and reports whether the peer should be asked in this round.
func (f *follower) due(t auth.Tenant, c translog.Checkpoint, now time.Time) (due bool) {
	f.update(t, func(p *progress) {
		if p.vouched == c.Body() {
			return
		}
		if p.behind.IsZero() {
			p.behind = now
		}
		due = !p.busy && p.rest == 0
		p.rest = max(p.rest-1, 0)
	})
	return due
}

// begin marks a call as under way, and returns the size that the peer was last seen at.
func (f *follower) begin(t auth.Tenant) (size int64) {
	f.update(t, func(p *progress) { p.busy, size = true, p.size })
	return size
}

func (f *follower) caughtUp(t auth.Tenant, c translog.Checkpoint) {
	f.update(t, func(p *progress) { *p = progress{vouched: c.Body(), size: c.N} })
}

func (f *follower) failed(t auth.Tenant) {
	f.failures.Inc()
	f.update(t, func(p *progress) { p.busy, p.rest, p.failures = false, min(p.failures, maxRest), p.failures+1 })
}

// lag is the longest that any log has been waiting for the peer.
func (f *follower) lag(now time.Time) (lag time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.logs {
		if !p.behind.IsZero() {
			lag = max(lag, now.Sub(p.behind))
		}
	}
	return lag
}

func follow(p peer, now func() time.Time, metrics prometheus.Registerer) *follower {
	labels := prometheus.Labels{"peer": p.Name()}
	f := &follower{peer: p, calls: make(chan struct{}, maxCalls), logs: map[auth.Tenant]*progress{},
		failures: prometheus.NewCounter(prometheus.CounterOpts{Name: "certd_anchor_failures_total", ConstLabels: labels,
			Help: "Checkpoints that a witness or the time-stamp authority was asked to vouch for, in vain."})}
	metrics.MustRegister(f.failures, prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "certd_anchor_lag_seconds", ConstLabels: labels,
		Help: "The longest that any tenant's new entries have been waiting for a witness or the time-stamp authority."},
		func() float64 { return f.lag(now()).Seconds() }))
	return f
}
