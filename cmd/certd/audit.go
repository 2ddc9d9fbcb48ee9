package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"certd/internal/attest"
	"certd/internal/evidence"
	"certd/internal/verify"
)

type auditCommand struct {
	URL            serverURL `name:"url" default:"http://127.0.0.1:8080" help:"The server to audit."`
	APIKey         string    `name:"api-key" required:"" placeholder:"KEY" help:"A key with the role auditor. Its tenant's log is audited."`
	trustFlags     `embed:""`
	Since          string           `placeholder:"FILE" help:"A saved checkpoint that the log must extend."`
	Save           string           `placeholder:"FILE" help:"Where to save the checkpoint after a pass. If it exists, it is also the default for --since."`
	Require        verify.Assurance `default:"logged" help:"The lowest assurance that passes: logged or witnessed."`
	MaxVerifyDepth int              `default:"${verifyDepth}" help:"The deepest nesting to read."`
	JSON           bool             `name:"json" help:"Print the verdict as a line of JSON."`
}

func (c auditCommand) Run(ctx context.Context) error {
	verdict, err := c.audit(ctx)
	if err != nil {
		return unusable(errors.New(printable(err.Error()))) // it may quote the server
	}
	if !c.JSON {
		printResult(string(c.URL), &verdict.Result)
		for _, r := range verdict.Restarts {
			printLine("  - Restarted at %s, by entry %d, as %s", r.At, r.LogIndex, r.Origin)
		}
	} else if err := printJSON(verdict); err != nil {
		return unusable(err)
	}
	if !verdict.OK {
		return exitError{status: exitFailed}
	}
	if c.Save != "" {
		if err := attest.WriteSecret(c.Save, verdict.Head.Note, os.Rename); err != nil {
			return unusable(fmt.Errorf("--save: %w", err))
		}
	}
	return nil
}

func (c auditCommand) audit(ctx context.Context) (*evidence.AuditVerdict, error) {
	if len(c.Keys) == 0 {
		return nil, errors.New("an audit needs --keys FILE, the node's key document, from a source that you trust")
	}
	v, err := c.verifier()
	if err != nil {
		return nil, err
	}
	v.Require, v.MaxDepth = c.Require, min(c.MaxVerifyDepth, maxDepth)
	options := evidence.AuditOptions{URL: string(c.URL), APIKey: c.APIKey}
	if _, err := os.Stat(c.Save); c.Since == "" && !errors.Is(err, fs.ErrNotExist) {
		c.Since = c.Save // or a rewritten log would replace the only evidence against it
	}
	if options.Since, err = readSaved(c.Since, v.Trust); err != nil {
		return nil, err
	}

	// A bar that cannot be drawn is no reason to stop.
	bar := progressbar.NewOptions64(1, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))),
		progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	defer func() { _ = bar.Clear() }()
	options.Progress = func(done, total int64) {
		if done%256 == 1 {
			bar.ChangeMax64(total)
			_ = bar.Set64(done)
		}
	}
	if !c.JSON {
		options.Found = func(f evidence.Finding) {
			_ = bar.Clear()
			printFinding(f.Finding)
		}
	}
	return evidence.Audit(ctx, v, options)
}
