package store

import (
	"github.com/prometheus/client_golang/prometheus"
)

type metrics struct {
	batchSize, commitTime prometheus.Histogram
	commits               *prometheus.CounterVec
	entries               prometheus.Counter
}

func newMetrics() metrics {
	m := metrics{
		batchSize: prometheus.NewHistogram(prometheus.HistogramOpts{Name: "certd_commit_entries",
			Help: "Log entries in one commit.", Buckets: prometheus.ExponentialBuckets(1, 2, 12)}),
		commitTime: prometheus.NewHistogram(prometheus.HistogramOpts{Name: "certd_commit_duration_seconds",
			Help: "Time to commit one batch.", Buckets: prometheus.ExponentialBuckets(0.00025, 2, 16)}),
		commits: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "certd_commits_total",
			Help: "Batches by result: committed, failed, or refused because the stored log cannot be trusted."}, []string{"result"}),
		entries: prometheus.NewCounter(prometheus.CounterOpts{Name: "certd_log_entries_total",
			Help: "Records and projects that this process added to the logs."}),
	}
	for _, result := range []string{"committed", "failed", "refused"} {
		m.commits.WithLabelValues(result)
	}
	return m
}

// Collectors returns the metrics of the writers and the pool.
func (s *Store) Collectors() []prometheus.Collector {
	gauge := func(name, help string, value func() int) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) })
	}
	return []prometheus.Collector{
		s.metrics.batchSize, s.metrics.commitTime, s.metrics.commits, s.metrics.entries,
		gauge("certd_write_queue_depth", "Requests waiting for a commit.", s.queued),
		gauge("certd_db_connections_in_use", "Connections to the primary that are in use.", func() int { return int(s.pool.Stat().AcquiredConns()) }),
		gauge("certd_db_connections_max", "The size of the primary's pool.", func() int { return int(s.pool.Stat().MaxConns()) }),
		prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "certd_db_wait_seconds_total", Help: "Time spent waiting for a connection."},
			func() float64 { return s.pool.Stat().EmptyAcquireWaitTime().Seconds() }),
	}
}

func (s *Store) queued() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := 0
	for _, w := range s.writers {
		w.mu.Lock()
		n += len(w.queue)
		w.mu.Unlock()
	}
	return n
}
