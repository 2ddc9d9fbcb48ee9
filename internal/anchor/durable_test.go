package anchor_test

import (
	"testing"

	"certd/internal/nodetest"
)

func awaitFailedRounds(s *nodetest.Server) {
	s.T.Helper()
	await(s.T, "three failed rounds", func() bool { return metric(s, "certd_background_failures_total", "anchor") >= 3 })
}

func TestNothingIsSentBeforeACommit(t *testing.T) {
	t.Parallel()
	w := newWitness(t, "w")
	s := nodetest.Start(t)
	path := seal(s.Client)
	s.SQL(`ALTER TABLE logs ADD CONSTRAINT stuck CHECK (false) NOT VALID`)
	replica := s.Replica(with(nil, w))
	awaitFailedRounds(replica)
	if w.calls.Load() > 0 || lag(replica, w.Name()) == 0 {
		t.Errorf("got %d calls and a lag of %v, want no call and some lag", w.calls.Load(), lag(replica, w.Name()))
	}
	s.SQL(`ALTER TABLE logs DROP CONSTRAINT stuck`)
	awaitVouchers(replica.Client, path, "w")
}

func TestACheckpointLostInAFailoverIsNotSent(t *testing.T) {
	t.Parallel()
	w := newWitness(t, "w")
	s := nodetest.Start(t)
	seal(s.Client)
	s.SQL(`CREATE TABLE standby AS TABLE logs`)
	seal(s.Client)
	// The next commit succeeds, but leaves the head that a lagging standby had.
	s.SQL(`CREATE FUNCTION fail_over() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN SELECT * INTO NEW FROM standby; RETURN NEW; END'`)
	s.SQL(`CREATE TRIGGER fail_over BEFORE UPDATE ON logs FOR EACH ROW EXECUTE FUNCTION fail_over()`)
	awaitFailedRounds(s.Replica(with(nil, w)))
	if calls := w.calls.Load(); calls > 0 {
		t.Errorf("the witness got %d calls", calls)
	}
}
