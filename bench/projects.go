package main

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"
)

// projects times each operation on one project through HTTP and the command line, at several sizes.
func projects(l *lab) {
	type size struct {
		steps int
		shape shape
	}
	type cell struct {
		took   time.Duration
		memory float64
	}
	sizes := []size{{10, text1K}, {1000, text1K}, {10_000, text1K}, {10_000, shape{"10 KB structured", 10 << 10, true}}, {100, text1M}}
	names := []string{"Append the first steps", "Append the last steps", "Finalize", "Read with a proof", "`POST /verify`", "Register", "`certd verify`"}
	columns, rows := []string{"Milliseconds (memory over the bundle's size)"}, make([][]string, len(names))
	for _, z := range sizes {
		steps := l.generator().requests(z.shape, `"kind":"execution",`)
		var rounds [][]cell
		var bundle []byte
		for range l.rounds {
			s := l.start("certd")
			c := s.connect()
			c.post("/v1/workflows", template(`{"id":"w"}`))
			appends := make([]time.Duration, z.steps)
			for i := range appends {
				appends[i] = timed(1, func() { c.post("/v1/workflows/w/steps", steps[i%len(steps)]) })
			}
			edge := min(z.steps/2, 200)
			cells := []cell{{took: median(appends[:edge])}, {took: median(appends[z.steps-edge:])}}
			// A new process for each, so that memory which an earlier one freed does not hide what it needs.
			measure := func(method, path string, body template) []byte {
				s.restart()
				c := s.connect()
				defer c.Close()
				c.do(http.MethodGet, "/v1/log", nil)
				c.out, c.body = make([]byte, 0, len(body)+1024), make([]byte, 0, z.steps*(z.shape.size+1024)*5/4)
				var took time.Duration
				grown := s.growth(func() { took = timed(1, func() { c.do(method, path, body) }) })
				cells = append(cells, cell{took, grown})
				return c.body
			}
			check(c.Close())
			hash := member(measure(http.MethodPost, "/v1/workflows/w/finalize", nil), "projectHash")
			pkg := measure(http.MethodGet, "/v1/projects/"+hash+"?proof=true", nil)
			if verdict := measure(http.MethodPost, "/verify?require=logged", pkg); member(verdict, "code") != "OK" {
				panic(member(verdict, "summary"))
			}
			c = s.connect()
			bundle = slices.Clone(c.do(http.MethodGet, "/v1/projects/"+hash+"?format=bundle", nil))
			check(c.Close())
			s.stop()
			s = l.start("certd")
			measure(http.MethodPost, "/v1/projects", bundle)
			s.stop()
			check(os.WriteFile(l.path("project.json"), pkg, 0o600))
			took, peak := l.command("verify", "--keys", l.path("keys.json"), l.path("project.json"))
			_, idle := l.command("verify", "--help")
			rounds = append(rounds, append(cells, cell{took, max(0, peak-idle)}))
		}

		columns = append(columns, fmt.Sprintf("%s steps of %s, %s MB", number(float64(z.steps)), z.shape.name, megabytes(float64(len(bundle)))))
		for i := range names {
			text := millis(medianOf(rounds, func(r []cell) time.Duration { return r[i].took }))
			// Below this, what shows is the garbage that the collector is in no hurry to take.
			if grown := medianOf(rounds, func(r []cell) float64 { return r[i].memory }); grown > 0 && len(bundle) > 50<<20 {
				text += fmt.Sprintf(" (%.1f×)", grown/float64(len(bundle)))
			}
			rows[i] = append(rows[i], text)
		}
	}
	table("Projects", columns...)
	for i, name := range names {
		row(append([]string{name}, rows[i]...)...)
	}
}
