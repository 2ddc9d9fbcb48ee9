package web

import (
	"net/http"
	"sync"

	"certd/internal/refusal"
)

// keyless is the tenant id under which requests without a key are counted. No tenant has it.
const keyless = 0

// A budget bounds the bodies and large replies held at once. Keyless requests may hold
// half of it and one tenant three quarters, so neither can starve the rest.
type budget struct {
	total int64

	mu       sync.Mutex
	used     int64
	byTenant map[int32]int64
}

func newBudget(total int64) *budget { return &budget{total: total, byTenant: map[int32]int64{}} }

func (b *budget) shareOf(c *Call) (tenant int32, share int64) {
	if c.Key == nil {
		return keyless, b.total / 2
	}
	return c.Key.Tenant.ID, b.total - b.total/4
}

func (b *budget) reserve(c *Call, n int64) error { return b.charge(c, n, false) }

// smallReply is about what a connection's buffers take at once.
const smallReply = 64 << 10

// holdReply charges for a reply, which stays in memory for as long as its client takes to read it.
// Only a read is refused. A write has been carried out by now, so it overdraws, and later requests wait.
func (b *budget) holdReply(c *Call, size int64) error {
	if size <= max(smallReply, c.reserved) {
		return nil
	}
	if method := c.Request.Method; method == http.MethodGet || method == http.MethodHead {
		return b.reserve(c, min(size, b.total/2)) // so that any reply can be served alone
	}
	return b.charge(c, size-c.reserved, true)
}

func (b *budget) charge(c *Call, n int64, overdraw bool) error {
	tenant, share := b.shareOf(c)
	if !overdraw && c.reserved+n > share {
		return refusal.TooLarge.New("this server holds at most %d bytes for one such request; see its --max-in-flight-bytes", share)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if !overdraw && (b.used+n > b.total || b.byTenant[tenant]+n > share) {
		return refusal.Overloaded.New("too many bytes are in flight; try again")
	}
	b.used, b.byTenant[tenant], c.reserved = b.used+n, b.byTenant[tenant]+n, c.reserved+n
	c.payer = tenant
	return nil
}

func (b *budget) release(c *Call) {
	if c.reserved == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used, b.byTenant[c.payer], c.reserved = b.used-c.reserved, b.byTenant[c.payer]-c.reserved, 0
}

func (b *budget) inUse() float64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return float64(b.used)
}
