package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"

	"certd/internal/canon"
	"certd/internal/verify"
	"certd/internal/web"
)

// trustFlags say whom an auditor trusts.
type trustFlags struct {
	Keys    []string `placeholder:"FILE" help:"Key documents of the nodes to trust. A node serves its own at /.well-known/nexart-node.json."`
	Witness []string `placeholder:"VKEY" help:"A witness whose cosignature counts."`
	TSARoot []string `name:"tsa-root" placeholder:"FILE" help:"PEM roots of the time-stamp authorities to trust."`
	Tenant  string   `placeholder:"NAME" help:"The tenant that must have signed."`
}

func (f trustFlags) verifier() (verify.Verifier, error) {
	trust, err := loadTrust(f.Keys, f.Witness, f.TSARoot)
	return verify.Verifier{Trust: trust, Tenant: f.Tenant, MaxDepth: verify.DefaultMaxDepth, Now: time.Now()}, err
}

type verifyCommand struct {
	Files          []string `arg:"" name:"file" help:"Records, projects, packages or evidence packs. - is standard input."`
	trustFlags     `embed:""`
	Require        verify.Assurance `default:"signed" help:"The lowest assurance that passes: integrity, signed, logged or witnessed."`
	Input          string           `placeholder:"FILE" help:"A confidential record's input, as JSON, to check against its commitment."`
	Output         string           `placeholder:"FILE" help:"The same for its output."`
	MaxVerifyDepth int              `default:"${verifyDepth}" help:"The deepest nesting to read."`
	JSON           bool             `name:"json" help:"Print each verdict as a line of JSON."`
}

func (c verifyCommand) terms() (verify.Verifier, error) {
	v, err := c.verifier()
	if err != nil {
		return v, err
	}
	v.Require, v.MaxDepth, v.HashesOnly = c.Require, min(c.MaxVerifyDepth, maxDepth), len(c.Keys) == 0
	if v.HashesOnly && (c.Require != verify.Integrity || c.Tenant != "") {
		return v, errors.New("checking a signature needs --keys FILE, the node's key document; or pass --require integrity to check hashes alone")
	}
	if v.Input, err = readDisclosed(c.Input); err == nil {
		v.Output, err = readDisclosed(c.Output)
	}
	return v, err
}

func readDisclosed(path string) (canon.Value, error) {
	if path == "" {
		return canon.Value{}, nil
	}
	data, err := readText(path)
	if err != nil {
		return canon.Value{}, err
	}
	// Read as it was when sealed, when an oversized integer became a string.
	doc, err := canon.Read(data, maxDepth)
	if err == nil && doc.Flaw != nil {
		err = doc.Flaw
	}
	if err != nil {
		return canon.Value{}, fmt.Errorf("%s must hold the value as JSON, so text goes in double quotes: %w", path, err)
	}
	return doc.Value, nil
}

func (c verifyCommand) Run() error {
	v, err := c.terms()
	if err != nil {
		return unusable(err)
	}
	failed, unreadable := false, false
	for _, path := range c.Files {
		ok, err := c.check(v, path)
		if err != nil {
			fmt.Fprintf(os.Stderr, "certd: %s is unreadable: %s\n", path, printable(err.Error()))
		}
		failed, unreadable = failed || (err == nil && !ok), unreadable || err != nil
	}
	switch {
	case failed:
		return exitError{status: exitFailed}
	case unreadable:
		return exitError{status: exitUnusable}
	}
	return nil
}

// check verifies one file and prints its verdict. An error means that it was unreadable.
func (c verifyCommand) check(v verify.Verifier, path string) (ok bool, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return false, err
		}
		defer file.Close()
	}
	data, err := io.ReadAll(io.LimitReader(canon.Decoder(file), canon.MaxSize+1))
	if err != nil {
		return false, err
	}
	verdict, err := v.File(data)
	if err != nil {
		return false, err
	}
	if c.JSON {
		return verdict.OK, printJSON(verdict)
	}
	printVerdict(path, verdict)
	return verdict.OK, nil
}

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

func printVerdict(path string, v *verify.Verdict) {
	line := func(format string, args ...any) { fmt.Println(printable(fmt.Sprintf(format, args...))) }
	switch {
	case !v.OK:
		line("%s: FAILED (%s)", path, v.Code)
	case v.Assurance == verify.Integrity:
		line("%s: HASHES MATCH, UNSIGNED (integrity only)", path)
	default:
		line("%s: VERIFIED (%s)", path, v.Assurance)
	}
	line("  %s", v.Summary)
	for _, f := range v.Findings[:min(len(v.Findings), mostPrinted)] {
		if line("  - %s: %s", f.Code, f.Message); f.Pointer != "" {
			line("      at        %s", f.Pointer)
		}
		if f.Expected+f.Observed != "" {
			line("      expected  %s", f.Expected)
			line("      observed  %s", f.Observed)
		}
	}
	if v.TimestampedAt != "" {
		line("  Time-stamped at %s.", v.TimestampedAt)
	}
	if len(v.Disclosed) > 0 {
		line("  Disclosed, and as committed to: %s", strings.Join(v.Disclosed, ", "))
	}
	if n := len(v.Unprotected); n > mostPrinted {
		line("  Not protected: %s, and %d more", strings.Join(v.Unprotected[:mostPrinted], ", "), n-mostPrinted)
	} else if n > 0 {
		line("  Not protected: %s", strings.Join(v.Unprotected, ", "))
	}
}
