// Package cer seals and checks one Certified Execution Record. It is the only
// place that knows what a record's hashes cover; docs/format.md has the rules.
package cer

import (
	"time"

	"certd/internal/canon"
)

// The constants of the format.
const (
	BundleType    = "cer.ai.execution.v1"
	bundleVersion = "0.1"
	snapshotType  = "ai.execution.v1"
	surface       = "ai"
)

// The protocol versions. From 1.3.0 on, a lone surrogate cannot be hashed.
const (
	Protocol120 = "1.2.0"
	Protocol130 = "1.3.0"
	Protocol131 = "1.3.1"
)

// FormatTime writes a time of certd's own: UTC, with milliseconds.
func FormatTime(t time.Time) string {
	// The time package is several times quicker with this layout than with any of our own.
	text, ms := t.UTC().AppendFormat(make([]byte, 0, 32), time.RFC3339), t.Nanosecond()/1e6
	return string(append(text[:len(text)-1], '.', byte('0'+ms/100), byte('0'+ms/10%10), byte('0'+ms%10), 'Z'))
}

// A Record is a sealed record and what it says about itself.
type Record struct {
	JSON []byte // canonical
	Hash canon.Digest
	Facts
	// Signals is the canonical array of signals, if there are any.
	Signals canon.Value
	// Openings is set by Seal for a confidential record. It is never stored.
	Openings *Openings
}

// Facts are the members by which a record is found and chained. An empty one is absent or null.
type Facts struct {
	ExecutionID     string
	Timestamp       string
	CreatedAt       string
	Provider        string
	Model           string
	ModelVersion    string
	AppID           string
	WorkflowID      string
	ConversationID  string
	Subject         string
	PrevStepHash    string
	ProtocolVersion string
}

// Read describes a record without checking it.
func Read(record canon.Value) Record {
	snapshot := record.Get("snapshot")
	text := func(name string) string { return snapshot.Get(name).Text() }
	hash, _ := canon.ParseDigest(record.Get("certificateHash").Text())
	return Record{JSON: record.Bytes(), Hash: hash, Signals: SignalsOf(record), Facts: Facts{
		ExecutionID:     text("executionId"),
		Timestamp:       text("timestamp"),
		CreatedAt:       record.Get("createdAt").Text(),
		Provider:        text("provider"),
		Model:           text("model"),
		ModelVersion:    text("modelVersion"),
		AppID:           text("appId"),
		WorkflowID:      text("workflowId"),
		ConversationID:  text("conversationId"),
		Subject:         text("subject"),
		PrevStepHash:    text("prevStepHash"),
		ProtocolVersion: text("protocolVersion"),
	}}
}

// hashed holds the members that certificateHash covers, as canonical JSON.
type hashed struct {
	bundleType, context, contextSummary, createdAt, policyEvaluation, snapshot, version []byte
}

func hashedOf(record canon.Value) hashed {
	var h hashed
	for name, v := range record.Members() {
		switch string(name) {
		case "bundleType":
			h.bundleType = v.Bytes()
		case "context":
			h.context = v.Bytes()
		case "contextSummary":
			h.contextSummary = v.Bytes()
		case "createdAt":
			h.createdAt = v.Bytes()
		case "policyEvaluation":
			h.policyEvaluation = v.Bytes()
		case "snapshot":
			h.snapshot = v.Bytes()
		case "version":
			h.version = v.Bytes()
		}
	}
	return h
}

func (h hashed) fields() [7]canon.Field {
	return [...]canon.Field{
		{Name: "bundleType", JSON: h.bundleType},
		{Name: "context", JSON: h.context},
		{Name: "contextSummary", JSON: h.contextSummary},
		{Name: "createdAt", JSON: h.createdAt},
		{Name: "policyEvaluation", JSON: h.policyEvaluation},
		{Name: "snapshot", JSON: h.snapshot},
		{Name: "version", JSON: h.version},
	}
}

func (h hashed) sum() canon.Digest {
	fields := h.fields()
	return canon.SumObject(fields[:]...)
}

// core returns the four members that every layout covers.
func (h hashed) core() hashed {
	return hashed{bundleType: h.bundleType, createdAt: h.createdAt, snapshot: h.snapshot, version: h.version}
}

func (h hashed) hasLoneSurrogate() bool {
	for _, f := range h.fields() {
		if canon.HasLoneSurrogate(f.JSON) {
			return true
		}
	}
	return false
}

// EnvelopeFields returns the members of a record that a verification envelope signs.
func EnvelopeFields(record canon.Value) []canon.Field {
	h := hashedOf(record)
	h.policyEvaluation = nil
	fields := h.fields()
	return fields[:]
}

// ContentHash is the inputHash or outputHash of content.
func ContentHash(content canon.Value) canon.Digest {
	if content.Kind() == canon.String {
		return content.SumText()
	}
	return canon.Sum(content.Bytes())
}
