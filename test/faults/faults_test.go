//go:build faults && linux

// Package faults holds certd to its promise that an acknowledged record is never
// lost or doubled, on real processes. docs/operations.md says how to run it.
package faults

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	"certd/internal/bintest"
)

func TestMain(m *testing.M) { os.Exit(bintest.Main(m)) }

func setting(t *testing.T, name string, fallback int) int {
	t.Helper()
	if os.Getenv(name) == "" {
		return fallback
	}
	n, err := strconv.Atoi(os.Getenv(name))
	if err != nil || n < 1 {
		t.Fatalf("%s must be a whole number above zero", name)
	}
	return n
}

// A site is three replicas on a primary and its synchronous standby.
type site struct {
	*fleet
	random           *rand.Rand
	primary, standby *postgres
	cutter           *cutter
	load             *load
	rotations        int
}

var faults = map[string]func(*site){
	"kill -9 a replica": func(s *site) {
		i := s.random.IntN(len(s.replicas))
		s.kill(i)
		s.load.progress()
		s.start(i)
	},
	"crash PostgreSQL": func(s *site) {
		s.primary.crash()
		s.load.awaitRefusal()
		s.primary.start()
	},
	"cut before a commit": func(s *site) { s.cutter.cutEachKind(s.sh.T, before) },
	"cut after a commit":  func(s *site) { s.cutter.cutEachKind(s.sh.T, after) },
	"promote the standby": func(s *site) {
		s.primary.crash()
		s.load.awaitRefusal()
		s.standby.promote()
		s.primary, s.standby = s.standby, s.primary
		s.standby.follow(s.primary)
	},
	"restart the replicas": func(s *site) { s.roll() },
	"rotate the signing key": func(s *site) {
		kid := s.sh.Certd("keyring", "add").Line()
		s.roll()
		s.sh.Certd("keyring", "activate", kid).Want(0)
		s.roll()
		s.rotations++
	},
}

func TestAcknowledgedRecordsSurviveFaults(t *testing.T) {
	seed, count := setting(t, "FAULTS_SEED", 1), setting(t, "FAULTS_COUNT", 2*len(faults))
	s := &site{random: rand.New(rand.NewPCG(uint64(seed), 0)), primary: newPrimary(t), standby: newPostgres(t), cutter: new(cutter)}
	s.standby.follow(s.primary)
	s.primary.requireStandby()
	t.Logf("FAULTS_SEED=%d FAULTS_COUNT=%d on PostgreSQL %s", seed, count, s.primary.query("SHOW server_version"))

	hosts := fmt.Sprintf("postgres://certd@%s,%s/certd?sslmode=disable&target_session_attrs=", s.cutter.front(t, s.primary), s.cutter.front(t, s.standby))
	s.fleet = newFleet(t, 3, "CERTD_DATABASE_URL="+hosts+"read-write", "CERTD_READ_DATABASE_URL="+hosts+"prefer-standby")
	s.load = startLoad(t, s.fleet)
	s.load.progress()

	// Shuffled rounds, so that even a short run has every kind.
	var round []string
	done := map[string]int{}
	for i := range count {
		if len(round) == 0 {
			round = slices.Sorted(maps.Keys(faults))
			s.random.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
		}
		name := round[0]
		round = round[1:]
		t.Logf("fault %d: %s", i+1, name)
		faults[name](s)
		done[name]++
		s.load.progress()
	}

	s.load.finish(s.primary)
	if signers := s.load.signers(); signers != s.rotations+1 {
		t.Errorf("%d keys signed receipts, after %d rotations", signers, s.rotations)
	}
	t.Logf("faults: %v", done)
}
