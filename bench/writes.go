package main

import (
	"fmt"
	"strings"

	"certd/internal/canon"
)

const (
	crowd     = 64
	batchSize = 1000
)

func sealing(name string, conns int, headers string, requests []template) *trial {
	return &trial{program: "certd", load: load{name: name, conns: conns, headers: headers, step: posting("/v1/cers", 1, requests...)}}
}

func baseline(program, name string, conns int, requests []template) *trial {
	return &trial{program: program, load: load{name: name, conns: conns, step: posting("/add", 1, records(requests)...)}}
}

func batching(requests []template) *trial {
	return &trial{program: "certd", load: load{name: "certd, batches of 1,000", conns: 4, step: posting("/v1/cers/batch", batchSize, batch(requests, batchSize))}}
}

var writeColumns = []string{"", "Records a second", "Median ms", "p99 ms", "Ratio"}

// writes holds certd's seal against the plain insert and Tessera.
func writes(l *lab) {
	g := l.generator()
	small, medium, large := g.requests(text1K, ""), g.requests(text16K, ""), g.requests(text1M, "")
	var (
		plain, tessera   = baseline("plain", "Plain insert, 1 KB", crowd, small), baseline("tessera", "Tessera, 1 KB", crowd, small)
		certd, full      = sealing("certd, 1 KB", crowd, minimal, small), sealing("certd, 1 KB, full reply", crowd, "", small)
		batched          = batching(small)
		plain16, certd16 = baseline("plain", "Plain insert, 16 KB", crowd, medium), sealing("certd, 16 KB", crowd, minimal, medium)
		plainM, certdM   = baseline("plain", "Plain insert, 1 MB, 8 connections", 8, large), sealing("certd, 1 MB, 8 connections", 8, minimal, large)
		plain1, certd1   = baseline("plain", "Plain insert, 1 KB, 1 connection", 1, small), sealing("certd, 1 KB, 1 connection", 1, minimal, small)
	)
	l.inTurn(plain, certd, batched, tessera, full, plain16, certd16, plainM, certdM, plain1, certd1)

	table("Durable writes, on 64 connections unless stated", writeColumns...)
	plain.print()
	tessera.print()
	certd.print(atLeast(certd.over(plain, rate), 1)+" the plain insert", "p99 "+atMost(certd.over(plain, p99), 2), times(certd.over(tessera, rate))+" Tessera")
	full.print(times(full.over(plain, rate)))
	batched.print(atLeast(batched.over(plain, rate), 2.5))
	plain16.print()
	certd16.print(atLeast(certd16.over(plain16, rate), 0.8), "p99 "+atMost(certd16.over(plain16, p99), 2))
	plainM.print()
	certdM.print(times(certdM.over(plainM, rate)))
	plain1.print()
	certd1.print("median " + atMost(certd1.over(plain1, p50), 2))

	table("Memory and storage", "", "Measured", "Against the target")
	s := l.start("certd")
	idle, busy := memory(s.cmd.Process.Pid, "VmRSS"), medianOf(certd16.runs, func(r run) float64 { return r.peak })
	s.stop()
	row("Idle, MB", megabytes(idle), atMost(idle/(40<<20), 1)+" of 40")
	row("Peak at 64 connections of 16 KB, MB", megabytes(busy), atMost(busy/(150<<20), 1)+" of 150")
	for _, t := range []*trial{plain, certd, plain16, certd16} {
		s := l.start(t.program)
		r := s.measure(t.load)
		size := query[float64](s.database, `SELECT sum(pg_total_relation_size(relid))::float8 FROM pg_stat_user_tables`)
		row("Bytes on disk for each record, with indexes: "+t.name, number(size/float64(r.acknowledged)), "")
		s.stop()
	}
}

// waysIn holds every other write against certd's own single seal and batch.
func waysIn(l *lab) {
	g := l.generator()
	small := g.requests(text1K, "")
	single, batched := sealing("certd, single seal", crowd, minimal, small), batching(small)
	on := func(name string, conns int, step func(*client) int) *trial {
		return &trial{program: "certd", load: load{name: name, conns: conns, headers: minimal, step: step}}
	}

	steps := g.requests(text1K, `"kind":"execution",`)
	appending := on("Append, 64 workflows at once", crowd, func(c *client) int { return posting(fmt.Sprintf("/v1/workflows/w%d/steps", c.index), 1, steps...)(c) })
	appending.prepare = func(c *client) { c.post("/v1/workflows", fmt.Appendf(nil, `{"id":"w%d"}`, c.index)) }

	tenants := on("Seal, 100 tenants at once", 100, single.step)
	tenants.setup = func(s *server, l *load) {
		l.keys = nil
		for i := range l.conns {
			key := s.certd("tenant", "create", "--database-url", s.database, "--keyring", s.path("keyring.json"), fmt.Sprint("t", i))
			l.keys = append(l.keys, strings.TrimSpace(string(key)))
		}
	}
	confidential := on("Seal, confidential", crowd, posting("/v1/cers", 1, g.requests(text1K, `"protocolVersion":"1.3.1",`)...))
	certify := on("NexArt's certify", crowd, posting("/v1/cer/ai/certify", 1, small...))
	attest := on("NexArt's attest, sealed by the client", crowd, func(c *client) int {
		c.post("/api/attest", seal(small[c.sent%len(small)].fill(nil)))
		return 1
	})
	const spans = 512 // the exporters' default batch
	otlpJSON, otlpProto := on("OTLP in JSON, batches of 512", 4, nil), on("OTLP in protobuf, batches of 512", 4, nil)
	asJSON, asProto := g.traces(spans)
	otlpJSON.headers, otlpJSON.step = "Content-Type: application/json\r\n", posting("/otlp/v1/traces", spans, asJSON)
	otlpProto.headers, otlpProto.step = "Content-Type: application/x-protobuf\r\n", posting("/otlp/v1/traces", spans, asProto)
	actions := governing()
	l.inTurn(single, appending, tenants, confidential, certify, attest, batched, otlpJSON, otlpProto, actions)

	table("The other ways in, at 1 KB", writeColumns...)
	single.print()
	appending.print(atLeast(appending.over(single, rate), 0.6) + " a single seal")
	for _, t := range []*trial{tenants, confidential, certify, attest} {
		t.print(times(t.over(single, rate)))
	}
	batched.print()
	otlpJSON.print(atLeast(otlpJSON.over(batched, rate), 0.5) + " the batch route")
	otlpProto.print(atLeast(otlpProto.over(batched, rate), 0.5))
	actions.print(number(medianOf(actions.runs, func(r run) float64 { return r.operations })) + " whole cycles a second")
}

// governing proposes, approves, starts and reports actions.
func governing() *trial {
	var approver string
	const entries = 6 // five stages and the packet
	return &trial{program: "certd", setup: func(s *server, _ *load) {
		c := s.connect()
		defer c.Close()
		c.do("PUT", "/v1/policy", template(`{"rules":[{"name":"large","when":"action.amount > 1000","effect":"approve"}]}`))
		approver = member(c.post("/v1/keys", template(`{"name":"approver","role":"approver"}`)), "key")
	}, load: load{name: "Governed action, four requests", conns: crowd, step: func(c *client) int {
		path := "/v1/actions/" + member(c.post("/v1/actions", template(`{"idempotencyKey":"`+placeholder+`","targetSystem":"erp","actionType":"order",`+
			`"title":"Order parts","amount":4800,"proposedAfterState":{"status":"sent"}}`)), "id")
		c.key = approver
		c.post(path+"/approvals", template(`{"approved":true}`))
		c.key = adminKey
		c.post(path+"/start", template(`{"attemptId":"a"}`))
		if reply := must(canon.Parse(c.post(path+"/outcome", template(`{"observedState":{"status":"sent"}}`)))); !reply.Get("state").Is("verified") {
			panic(string(reply.Bytes()))
		}
		return entries
	}}}
}
