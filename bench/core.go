package main

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"certd/internal/cer"
	"certd/internal/verify"
)

// micros returns the mean time of work over the inputs.
func micros(inputs [][]byte, limit time.Duration, work func([]byte)) float64 {
	began, count := time.Now(), 0
	for ; time.Since(began) < limit; count += len(inputs) {
		for _, input := range inputs {
			work(input)
		}
	}
	return time.Since(began).Seconds() * 1e6 / float64(count)
}

// core seals and verifies in process, beside NexArt's SDK on the same bytes.
func core(l *lab) {
	table("In process, against NexArt's SDK", "Microseconds", "SDK seal", "certd seal", "Ratio", "SDK verify", "certd verify", "Ratio")
	limit := l.runTime / 6
	type result struct{ sdkSeal, sdkVerify, seal, verify float64 }
	logSeal, logVerify := 0.0, 0.0
	for _, s := range shapes {
		var requests, sealed [][]byte
		for _, t := range l.generator().requests(s, "") {
			request := t.fill(nil)
			requests, sealed = append(requests, request), append(sealed, seal(request))
		}
		files := []string{filepath.Join(l.dir, "requests.ndjson"), filepath.Join(l.dir, "records.ndjson")}
		check(os.WriteFile(files[0], bytes.Join(requests, []byte("\n")), 0o600))
		check(os.WriteFile(files[1], bytes.Join(sealed, []byte("\n")), 0o600))

		results := make([]result, l.rounds)
		for i := range results {
			r := &results[i]
			must(fmt.Sscan(string(output(exec.Command("node", "sdk/bench.mjs", files[0], files[1], fmt.Sprint(limit.Seconds())))), &r.sdkSeal, &r.sdkVerify))
			r.seal = micros(requests, limit, func(request []byte) { seal(request) })
			r.verify = micros(sealed, limit, func(record []byte) {
				if verdict := must(verify.Verifier{}.File(record)); !verdict.OK || verdict.ContentMode != cer.Full {
					panic(verdict.Summary)
				}
			})
		}
		sealRatio := medianOf(results, func(r result) float64 { return r.sdkSeal / r.seal })
		verifyRatio := medianOf(results, func(r result) float64 { return r.sdkVerify / r.verify })
		logSeal, logVerify = logSeal+math.Log(sealRatio), logVerify+math.Log(verifyRatio)
		row(s.name, number(medianOf(results, func(r result) float64 { return r.sdkSeal })), number(medianOf(results, func(r result) float64 { return r.seal })), atLeast(sealRatio, 3),
			number(medianOf(results, func(r result) float64 { return r.sdkVerify })), number(medianOf(results, func(r result) float64 { return r.verify })), atLeast(verifyRatio, 3))
	}
	n := float64(len(shapes))
	row("Geometric mean", "", "", atLeast(math.Exp(logSeal/n), 5), "", "", atLeast(math.Exp(logVerify/n), 5))
}
