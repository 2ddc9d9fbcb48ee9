package main

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"

	"certd/internal/cer"
	"certd/internal/evidence"
	"certd/internal/verify"
	"certd/internal/web"
)

func printJSON(v any) error {
	data, err := json.Marshal(v, web.Lenient)
	if err == nil {
		_, err = fmt.Printf("%s\n", data)
	}
	return err
}

// printable keeps a file's text from steering the terminal, or from forging a line of the verdict.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return unicode.ReplacementChar
		}
		return r
	}, s)
}

// mostPrinted bounds each list in a printed verdict. --json has them whole.
const mostPrinted = 20

func printLine(format string, args ...any) { fmt.Println(printable(fmt.Sprintf(format, args...))) }

// printOutcome prints the first line of a verdict. extent adds to the assurance of a pass.
func printOutcome(name string, code cer.Code, assurance verify.Assurance, extent string) {
	switch {
	case code != verify.OK:
		printLine("%s: FAILED (%s)", name, code)
	case assurance == verify.Integrity:
		printLine("%s: HASHES MATCH, UNSIGNED (integrity only)", name)
	default:
		printLine("%s: VERIFIED (%s%s)", name, assurance, extent)
	}
}

func printFinding(f cer.Finding) {
	if printLine("  - %s: %s", f.Code, f.Message); f.Pointer != "" {
		printLine("      at        %s", f.Pointer)
	}
	if f.Expected+f.Observed != "" {
		printLine("      expected  %s", f.Expected)
		printLine("      observed  %s", f.Observed)
	}
}

// printRest says how much of a list was left out.
func printRest(length int64) {
	if length > mostPrinted {
		printLine("  - and %d more; see --json", length-mostPrinted)
	}
}

// printResult prints the verdict on a pack or a log, without its findings.
func printResult(name string, r *evidence.Result) {
	extent := ", not complete"
	if r.Complete {
		extent = ", complete"
	}
	printOutcome(name, r.Code, r.Assurance, extent)
	printLine("  %s", r.Summary)
	if !r.OK {
		return
	}
	printLine("  Records: %d. Projects: %d. Events: %d.", r.Counts.Records, r.Counts.Projects, r.Counts.Events)
	for _, e := range r.Erasures[:min(len(r.Erasures), mostPrinted)] {
		printLine("  - Erased at %s, by entry %d: %s (%s)", e.At, e.LogIndex, e.What(), e.Reason)
	}
	printRest(int64(len(r.Erasures)))
	if n := r.Counts.Unprotected; n > 0 {
		printLine("  Entries with a part that no receipt protects, such as meta: %d.", n)
	}
}

func printVerdict(path string, v *verify.Verdict) {
	printOutcome(path, v.Code, v.Assurance, "")
	printLine("  %s", v.Summary)
	for _, f := range v.Findings[:min(len(v.Findings), mostPrinted)] {
		printFinding(f)
	}
	if v.TimestampedAt != "" {
		printLine("  Time-stamped at %s.", v.TimestampedAt)
	}
	if len(v.Disclosed) > 0 {
		printLine("  Disclosed, and as committed to: %s", strings.Join(v.Disclosed, ", "))
	}
	if n := len(v.Unprotected); n > mostPrinted {
		printLine("  Not protected: %s, and %d more", strings.Join(v.Unprotected[:mostPrinted], ", "), n-mostPrinted)
	} else if n > 0 {
		printLine("  Not protected: %s", strings.Join(v.Unprotected, ", "))
	}
}
