package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

func table(title string, columns ...string) {
	fmt.Printf("\n### %s\n\n", title)
	row(columns...)
	fmt.Println("|---" + strings.Repeat("|--:", len(columns)-1) + "|")
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

// medianOf returns the median of one figure of each result.
func medianOf[R any, T cmp.Ordered](results []R, figure func(R) T) T {
	values := make([]T, len(results))
	for i, r := range results {
		values[i] = figure(r)
	}
	return median(values)
}

// number writes three significant digits, which is more than the noise allows.
func number(x float64) string {
	if x == math.Trunc(x) && x < 1000 {
		return fmt.Sprint(x)
	}
	magnitude := int(math.Floor(math.Log10(x)))
	unit := math.Pow10(magnitude - 2)
	text := strconv.FormatFloat(math.Round(x/unit)*unit, 'f', max(0, 2-magnitude), 64)
	for i := len(text) - 3; i > 0 && magnitude > 2; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func millis(d time.Duration) string { return number(float64(d) / float64(time.Millisecond)) }

func megabytes(n float64) string { return number(n / (1 << 20)) }

func times(ratio float64) string { return fmt.Sprintf("%.2f×", ratio) }

func atLeast(ratio, target float64) string { return judged(ratio, "≥", target, ratio >= target) }

func atMost(ratio, target float64) string { return judged(ratio, "≤", target, ratio <= target) }

func judged(ratio float64, sign string, target float64, met bool) string {
	if met {
		return fmt.Sprintf("%s (%s %g)", times(ratio), sign, target)
	}
	return fmt.Sprintf("%s (**missed** %s %g)", times(ratio), sign, target)
}

// timed returns the median time of several calls.
func timed(calls int, do func()) time.Duration {
	took := make([]time.Duration, calls)
	for i := range took {
		began := time.Now()
		do()
		took[i] = time.Since(began)
	}
	return median(took)
}
