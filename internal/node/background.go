package node

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"certd/internal/auth"
)

// A task is work that every replica does for each tenant from time to time. It must be safe to do twice at once.
type task struct {
	name     string
	interval time.Duration
	do       func(context.Context, auth.Tenant) error
}

func (n *Node) startBackground(ctx context.Context, c Config) {
	tasks := append(n.anchorTasks(c),
		task{"expiry", c.SweepInterval, n.Notary.ExpireActions},
		task{"retention", c.SweepInterval, n.Notary.Sweep},
		task{"stepless workflows", 60 * c.SweepInterval, n.Notary.SweepStepless})

	failures := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "certd_background_failures_total",
		Help: "Rounds of background work that failed for a tenant."}, []string{"task"})
	n.Metrics.MustRegister(failures)
	for _, t := range tasks {
		failed := failures.WithLabelValues(t.name)
		n.background.Go(func() { n.repeat(ctx, t, failed) })
	}
}

func (n *Node) repeat(ctx context.Context, t task, failed prometheus.Counter) {
	report := func(tenant string, err error) {
		if err != nil && ctx.Err() == nil {
			failed.Inc()
			n.log.Warn("background work failed", zap.String("task", t.name), zap.String("tenant", tenant), zap.Error(err))
		}
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(t.interval*3/4 + rand.N(t.interval/2+1)): // so that replicas fall out of step
		}
		tenants, err := n.Notary.Tenants(ctx)
		report("", err)
		for _, tenant := range tenants {
			report(tenant.Name, t.do(ctx, tenant))
		}
	}
}
