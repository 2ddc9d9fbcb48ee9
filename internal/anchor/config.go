package anchor

import (
	"crypto/x509"
	"fmt"
	"net/url"
	"time"

	"certd/internal/translog"
)

// Config says where checkpoints are sent. The zero Config sends none.
type Config struct {
	Witnesses []Witness
	// Authority may be nil.
	Authority *Authority
	// Interval is the time between looks at each tenant's log.
	Interval time.Duration
}

// A Witness is a C2SP witness.
type Witness struct {
	Key translog.Witness
	// URL is its submission prefix.
	URL *url.URL
}

// Name tells witnesses apart, even two keys under one name.
func (w Witness) Name() string { return fmt.Sprintf("%s+%08x", w.Key.Name(), w.Key.KeyHash()) }

// An Authority is an RFC 3161 time-stamp authority.
type Authority struct {
	URL *url.URL
	// Roots are what its stamps must chain to.
	Roots []*x509.Certificate
}

// Name is the authority's name in logs and metrics. Its URL is not, since that may hold a password.
func (Authority) Name() string { return "tsa" }

func (c Config) peers() []peer {
	var peers []peer
	for _, w := range c.Witnesses {
		peers = append(peers, w)
	}
	if c.Authority != nil {
		peers = append(peers, *c.Authority)
	}
	return peers
}

// Enabled reports whether there is anyone to send checkpoints to.
func (c Config) Enabled() bool { return len(c.peers()) > 0 }
