package intake

import (
	"cmp"

	"certd/internal/canon"
	"certd/internal/cer"
)

// NexArtExecution reads an execution under NexArt's names: metadata for meta,
// and context.signals for signals. retryID stands in for a missing executionId.
func (l Limits) NexArtExecution(data []byte, retryID string) (cer.Draft, error) {
	body, err := l.Read(data)
	if err != nil {
		return cer.Draft{}, err
	}
	root := body.Root()
	d := root.Draft(cer.Execution)
	d.ExecutionID = cmp.Or(d.ExecutionID, retryID)
	if metadata := root.Typed("metadata", canon.Object); metadata.Exists() {
		if d.Meta.Exists() {
			root.Fault("metadata", "is another name for meta; send one or the other")
		}
		d.Meta = metadata
	}
	if context := root.Object("context"); context != nil {
		signals := context.Signals()
		if signals != nil && d.Signals != nil {
			context.Fault("signals", "is another place for signals; use one or the other")
		}
		d.Signals = append(d.Signals, signals...)
		_ = context.Close() // the body keeps the refusal
	}
	return d, root.Close()
}

// BareRecord reads a body that is a ready-made record and nothing else.
func (l Limits) BareRecord(data []byte) (Record, error) {
	body, err := l.Read(data)
	if err != nil {
		return Record{}, err
	}
	return body.ready(body.Root().value, ""), body.Err()
}

// BareProject reads a body that is a project bundle and nothing else.
func (l Limits) BareProject(data []byte) (Project, error) {
	body, err := l.Read(data)
	if err != nil {
		return Project{}, err
	}
	return body.bundle(body.Root().value, ""), body.Err()
}
