package api

import (
	"bytes"
	"cmp"
	"net/http"
	"time"

	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/intake"
	"certd/internal/notary"
	"certd/internal/refusal"
	"certd/internal/store"
	"certd/internal/web"
)

func (a *api) seal(c *web.Call) error {
	request, err := retriable(c, a.Limits.RecordBytes, a.Limits.Record)
	if err != nil {
		return err
	}
	p, err := a.Seal(c.Context(), c.Key, request)
	return sendPackage(c, p, err)
}

// A batch is the lines of an NDJSON body that are not blank.
type batch struct {
	lines   [][]byte
	retryID string
}

func (a *api) readBatch(data []byte, retryID string) (batch, error) {
	b := batch{retryID: retryID}
	for line := range bytes.Lines(data) {
		if line = bytes.TrimRight(line, " \t\r\n"); len(line) == 0 {
			continue
		}
		if len(b.lines) == a.Limits.Steps {
			return b, refusal.TooMany.New("a batch may have at most %d lines", a.Limits.Steps)
		}
		b.lines = append(b.lines, line)
	}
	switch {
	case len(b.lines) == 0:
		return b, refusal.Invalid.New("the batch is empty; send one JSON object on each line")
	case b.lines[0][0] == '[' || string(b.lines[0]) == "{":
		return b, refusal.InvalidJSON.New("a batch is NDJSON, one whole object on each line, but this is an array or indented JSON")
	}
	return b, nil
}

func (a *api) sealBatch(c *web.Call) error {
	b, err := retriable(c, a.Limits.BundleBytes, a.readBatch)
	if err != nil {
		return err
	}
	reply := make([]byte, 0, 800*len(b.lines))
	a.SealEach(c.Context(), c.Key, len(b.lines), func(i int) (intake.Record, error) {
		return a.Limits.Record(b.lines[i], intake.NthRetryID(b.retryID, i))
	}, func(_ int, p notary.Package, err error) {
		if err != nil {
			reply = append(append(reply, c.Problem(err).JSON()...), '\n')
			return
		}
		w := canon.NewWriter(320 + len(p.Receipt))
		w.BeginObject("")
		w.Int("status", int64(statusOf(p.Created)))
		p.WriteMembers(&w)
		w.EndObject()
		reply = append(append(reply, w.Bytes()...), '\n')
	})
	return c.Send(http.StatusOK, "application/x-ndjson", reply)
}

func (a *api) getRecord(c *web.Call) error {
	q := c.Query()
	proof := q.Bool("proof")
	hash, err := c.HashParam()
	if err := cmp.Or(q.Close(), err); err != nil {
		return err
	}
	p, err := a.Record(c.Context(), c.Key, hash, proof)
	return sendPackage(c, p, err)
}

type recordSummary struct {
	CertificateHash canon.Digest `json:"certificateHash"`
	LogIndex        int64        `json:"logIndex"`
	AttestedAt      string       `json:"attestedAt"`
	ExecutionID     string       `json:"executionId"`
	Kind            cer.Kind     `json:"kind"`
	Provider        string       `json:"provider"`
	Model           string       `json:"model"`
	Principal       string       `json:"principal"`
	AppID           string       `json:"appId,omitempty"`
	WorkflowID      string       `json:"workflowId,omitempty"`
	ConversationID  string       `json:"conversationId,omitempty"`
	Subject         string       `json:"subject,omitempty"`
}

func (a *api) listRecords(c *web.Call) error {
	q := c.Query()
	filter, page := q.RecordFilter(), q.Page()
	if err := q.Close(); err != nil {
		return err
	}
	rows, err := a.Records(c.Context(), c.Key, filter, page)
	if err != nil {
		return err
	}
	rows, next := web.Cut(page, rows, func(s store.RecordSummary) int64 { return s.Index })
	return sendList(c, rows, next, func(s store.RecordSummary) recordSummary {
		return recordSummary{s.Hash, s.Index, cer.FormatTime(s.AttestedAt), s.ExecutionID, s.Kind, s.Provider, s.Model, s.Principal,
			s.AppID, s.WorkflowID, s.ConversationID, s.Subject}
	})
}

type count struct {
	Start string  `json:"start"`
	AppID *string `json:"appId,omitzero"`
	Model *string `json:"model,omitzero"`
	Count int64   `json:"count"`
}

func (a *api) stats(c *web.Call) error {
	q := c.Query()
	interval, groupBy := cmp.Or(q.OneOf("interval", "hour", "day"), "day"), q.OneOf("groupBy", "app", "model")
	facet, period := q.Facet(), q.Period()
	if err := q.Close(); err != nil {
		return err
	}
	lengths := map[string]time.Duration{"hour": time.Hour, "day": 24 * time.Hour}
	groupings := map[string]store.Grouping{"": store.Ungrouped, "app": store.ByApp, "model": store.ByModel}
	rows, err := a.Counts(c.Context(), c.Key, facet, period, lengths[interval], groupings[groupBy])
	if err != nil {
		return err
	}
	reply := struct {
		Interval string  `json:"interval"`
		Total    int64   `json:"total"`
		Items    []count `json:"items"`
	}{Interval: interval}
	for _, row := range rows {
		item := count{Start: cer.FormatTime(row.Start), Count: row.Records}
		switch groupBy {
		case "app":
			item.AppID = &row.Group
		case "model":
			item.Model = &row.Group
		}
		reply.Total, reply.Items = reply.Total+row.Records, append(reply.Items, item)
	}
	return c.JSON(http.StatusOK, reply)
}
