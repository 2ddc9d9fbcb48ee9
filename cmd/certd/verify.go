package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"os/signal"
	"time"

	"certd/internal/canon"
	"certd/internal/evidence"
	"certd/internal/verify"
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
	Files          []string `arg:"" name:"file" help:"Records, projects, packages, evidence packs or JSON Lines exports. - is standard input."`
	trustFlags     `embed:""`
	Require        verify.Assurance `default:"signed" help:"The lowest assurance that passes: integrity, signed, logged or witnessed."`
	Since          string           `placeholder:"FILE" help:"A saved checkpoint that a pack must be shown to extend."`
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
		return v, errors.New("checking a signature needs --keys FILE, which the node serves at /.well-known/nexart-node.json; or pass --require integrity to check hashes alone")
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

// readSaved returns the checkpoint that --since names, or nil without one.
func readSaved(path string, trust verify.Trust) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	note, err := readText(path)
	if err == nil {
		_, err = evidence.OpenSaved(note, trust)
	}
	if err != nil {
		return nil, fmt.Errorf("--since %s: %w", path, err)
	}
	return note, nil
}

func (c verifyCommand) Run() error {
	signal.Reset() // there is nothing to drain, so the first Ctrl-C ends a long check
	v, err := c.terms()
	if err != nil {
		return unusable(err)
	}
	since, err := readSaved(c.Since, v.Trust)
	if err != nil {
		return unusable(err)
	}
	failed, unreadable := false, false
	for _, path := range c.Files {
		ok, err := c.check(v, since, path)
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
func (c verifyCommand) check(v verify.Verifier, since []byte, path string) (ok bool, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return false, err
		}
		defer file.Close()
	}
	info, err := file.Stat()
	if err != nil {
		return false, err
	}
	if info.IsDir() {
		return false, errors.New("it is a folder; give the pack's zip, or zip the folder again")
	}
	raw := bufio.NewReader(file)
	if head, _ := raw.Peek(4); evidence.IsPack(head) { // a failed read fails again below
		verdict, err := verifyPack(file, info, raw, v, evidence.PackOptions{Since: since})
		return c.reportPack(path, verdict, err)
	}
	if since != nil {
		return false, errors.New("only an evidence pack can be held against --since")
	}

	bounded := &io.LimitedReader{R: canon.Decoder(raw), N: canon.MaxSize + 1}
	text := bufio.NewReader(bounded)
	var whole bytes.Buffer
	if info.Size() <= canon.MaxSize {
		whole.Grow(int(info.Size()) + bytes.MinRead) // pages that stay unused take no memory
	}
	if err := readFirstLine(&whole, text); err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	if following, _ := text.Peek(text.Size()); evidence.IsLines(whole.Bytes(), following) {
		bounded.N = math.MaxInt64 // the bound is on each line
		verdict, err := evidence.VerifyLines(io.MultiReader(bytes.NewReader(whole.Bytes()), text), v)
		return c.reportPack(path, verdict, err)
	}
	if _, err := whole.ReadFrom(text); err != nil {
		return false, err
	}
	verdict, err := v.File(whole.Bytes())
	if err != nil {
		return false, err
	}
	if c.JSON {
		return verdict.OK, printJSON(verdict)
	}
	printVerdict(path, verdict)
	return verdict.OK, nil
}

// readFirstLine reads to the end of the first line that is not blank. ReadBytes would hold a long line twice.
func readFirstLine(into *bytes.Buffer, text *bufio.Reader) error {
	for blank := true; ; {
		piece, err := text.ReadSlice('\n')
		into.Write(piece)
		blank = blank && len(bytes.TrimSpace(piece)) == 0
		if more := errors.Is(err, bufio.ErrBufferFull) || (err == nil && blank); !more {
			return err
		}
	}
}

// verifyPack checks the zip in file, which content reads from its start.
func verifyPack(file *os.File, info fs.FileInfo, content io.Reader, v verify.Verifier, o evidence.PackOptions) (*evidence.PackVerdict, error) {
	if info.Mode().IsRegular() {
		return evidence.VerifyPack(file, info.Size(), v, o)
	}
	// A zip is read from its end, which a pipe does not allow.
	spool, err := os.CreateTemp("", "certd-pack-*")
	if err != nil {
		return nil, err
	}
	if os.Remove(spool.Name()) != nil { // so that no copy outlives a kill, where an open file can be removed
		defer os.Remove(spool.Name())
	}
	defer spool.Close()
	size, err := io.Copy(spool, content)
	if err != nil {
		return nil, err
	}
	return evidence.VerifyPack(spool, size, v, o)
}

func (c verifyCommand) reportPack(path string, verdict *evidence.PackVerdict, err error) (bool, error) {
	switch {
	case err != nil:
		return false, err
	case c.Input != "" || c.Output != "":
		return false, errors.New("--input and --output open one confidential record; verify that record's own package")
	case c.JSON:
		return verdict.OK, printJSON(verdict)
	}
	printResult(path, &verdict.Result)
	for _, f := range verdict.Findings[:min(len(verdict.Findings), mostPrinted)] {
		printFinding(f.Finding)
	}
	printRest(verdict.Faults)
	return verdict.OK, nil
}
