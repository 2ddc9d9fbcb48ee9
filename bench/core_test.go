package main

import (
	"testing"

	"certd/internal/verify"
)

// These repeat the section "core" without the SDK, for profiling with go test -bench.

func eachShape(b *testing.B, input func([]byte) []byte, work func([]byte)) {
	b.Helper()
	for _, s := range shapes {
		var inputs [][]byte
		for _, t := range (&lab{options: options{seed: 1, mix: prose}}).generator().requests(s, "") {
			inputs = append(inputs, input(t.fill(nil)))
		}
		b.Run(s.name, func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				work(inputs[i%len(inputs)])
			}
			b.ReportMetric(float64(len(inputs[0])), "bytes")
		})
	}
}

func BenchmarkSeal(b *testing.B) {
	eachShape(b, func(request []byte) []byte { return request }, func(request []byte) { seal(request) })
}

func BenchmarkVerify(b *testing.B) {
	eachShape(b, seal, func(record []byte) { must(verify.Verifier{}.File(record)) })
}
