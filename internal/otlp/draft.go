package otlp

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/intake"
	"certd/internal/notary"
)

// A translation turns one span or log record into a draft. Every value of the
// draft comes from the item, so one that is sent again gives the same record.
type translation struct {
	reader
	limits intake.Limits
	// fields become snapshot.otel, with the attributes that no mapping has taken.
	fields, attributes members
	draft              *cer.Draft
}

// wrapping is how many levels can lie between snapshot.otel and an attribute's value.
const wrapping = 4

func newReader(e *encoding, data []byte, limits intake.Limits) reader {
	return reader{cursor: e.open(data), levels: limits.SealDepth - wrapping, room: 32*len(data) + 1024}
}

// translate returns nil for an item that is not about a model, a tool or an agent.
func translate(s *signal, e *encoding, limits intake.Limits, it item) (*cer.Draft, error) {
	if len(it.data) > limits.RecordBytes {
		return nil, fmt.Errorf("it is over %d bytes, the most for one record", limits.RecordBytes)
	}
	t := &translation{reader: newReader(e, it.data, limits), limits: limits, draft: new(cer.Draft)}
	t.room += len(it.resource.kept.json) + len(it.scope.json)
	t.optionalIDs = s == logs
	if t.fields, t.attributes = t.reader.fields(s.item); t.err() != nil {
		return nil, t.err()
	}
	mapping := t.span
	if s == logs {
		mapping = t.logEvent
	}
	if !mapping() {
		return nil, nil
	}

	d := t.draft
	d.WorkflowID, d.AppID = t.fields.get("traceId").text, t.checkedName("service.name", it.resource.service)
	if len(t.attributes) > 0 {
		t.fields.orElse("attributes", t.object(t.attributes))
	}
	for _, m := range [...]member{{"resource", it.resource.kept}, {"scope", *it.scope}} {
		if len(m.json) > len("{}") {
			t.fields = append(t.fields, m)
		}
	}
	t.fields.orElse("droppedAttributesCount", integerValue(0))
	if d.OTel = t.data(t.object(t.fields)); s == logs {
		d.ExecutionID = eventID(d, t.fields.get("spanId").text)
	}
	return d, t.err()
}

func (t *translation) span() bool {
	d := t.draft
	if d.Kind = kindOf(t.attributes); d.Kind == "" {
		return false
	}
	traceID, spanID := t.fields.get("traceId").text, t.fields.get("spanId").text
	if traceID == "" || spanID == "" {
		t.fail(errors.New("it needs a traceId and a spanId"))
	}
	d.ExecutionID = notary.SpanExecutionID(traceID, spanID)
	d.Timestamp, d.CreatedAt = t.time("startTimeUnixNano", "/snapshot/timestamp"), t.time("endTimeUnixNano", "/createdAt")
	t.fields.orElse("status", value{json: []byte("{}")})
	t.mapAttributes()
	return true
}

func (t *translation) logEvent() bool {
	name := cmp.Or(t.fields.get("eventName").text, t.attributes.get("event.name").text)
	if !strings.HasPrefix(name, "gen_ai.") {
		return false
	}
	t.fields.take("eventName")
	if t.attributes.get("event.name").text == name {
		t.attributes.take("event.name")
	}
	t.fields.orElse("name", value{text: name})
	if observed := t.fields.get("observedTimeUnixNano"); observed.text != "" {
		t.fields.orElse("timeUnixNano", observed)
	}

	d := t.draft
	d.Kind, d.Timestamp, d.CreatedAt = cer.Step, t.time("timeUnixNano", "/snapshot/timestamp"), t.time("timeUnixNano", "/createdAt")
	side := &d.Input
	if name == "gen_ai.choice" {
		side = &d.Output
	}
	if body, ok := t.fields.take("body"); ok {
		side.Data = t.data(body)
	}
	if name == "gen_ai.system.message" {
		d.Prompt = textOf(d.Input.Value)
	}
	t.mapAttributes()
	return true
}

// eventID names a log event by all that its record holds. The caller adds its place among equal events.
func eventID(d *cer.Draft, spanID string) string {
	var w canon.Writer
	w.Strings("", []string{d.AppID, d.Provider, d.Model, d.ModelVersion, d.ConversationID, d.Subject, d.Prompt})
	w.Strings("", d.Defaulted)
	for _, part := range [...]cer.Data{d.OTel, d.Input.Data, d.Output.Data, d.Parameters} {
		w.Raw("", part.Bytes())
		w.Strings("", part.Quoted)
	}
	digest := canon.Sum(w.Bytes())
	id := "log-" + hex.EncodeToString(digest[:16])
	if d.WorkflowID == "" || spanID == "" {
		return "otel-" + id
	}
	return notary.SpanExecutionID(d.WorkflowID, spanID) + "-" + id
}

// time returns a time field as certd writes times. A missing one is the epoch, listed at pointer.
func (t *translation) time(name, pointer string) string {
	t.fields.orElse(name, value{text: "0"})
	nanos, _ := strconv.ParseUint(t.fields.get(name).text, 10, 64) // the reader wrote it
	if nanos == 0 {
		t.draft.Defaulted = append(t.draft.Defaulted, pointer)
	}
	return cer.FormatTime(time.Unix(int64(nanos/1e9), int64(nanos%1e9)))
}

// data makes a value canonical, which also finds the integers that a double cannot hold.
func (t *translation) data(v value) cer.Data {
	if v.json == nil {
		return cer.Data{Value: canon.Text(v.text), Quoted: v.retyped}
	}
	doc, err := canon.Read(v.json, t.limits.SealDepth)
	if err != nil {
		t.fail(errTooDeep)
	} else if doc.Flaw != nil {
		t.fail(errManyRetyped)
	}
	quoted := slices.Concat(doc.Quoted, v.retyped)
	slices.Sort(quoted)
	return cer.Data{Value: doc.Value, Quoted: slices.Compact(quoted)}
}

// parsed is data for an attribute whose text may be a JSON object or array. Text that would not hash as written stays text.
func (t *translation) parsed(v value) cer.Data {
	if v.retyped == nil && (strings.HasPrefix(v.text, "{") || strings.HasPrefix(v.text, "[")) {
		if doc, err := canon.Read([]byte(v.text), t.levels); err == nil && doc.Flaw == nil {
			return cer.Data{Value: doc.Value, Quoted: doc.Quoted}
		}
	}
	return t.data(v)
}

// checkedName returns an attribute that becomes a search column. An unfit one
// costs its span, which could otherwise not be found, or erased by its subject.
func (t *translation) checkedName(key string, v value) string {
	name := v.text
	if v.isNumber() && !slices.Contains(v.json, 'e') {
		name = string(v.json)
	} else if v.json != nil && string(v.json) != "null" {
		t.fail(fmt.Errorf("%s must be one string of UTF-8, or an integer", key))
	}
	if fault := t.limits.CheckName(name); fault != "" {
		t.fail(fmt.Errorf("%s %s", key, fault))
	}
	return name
}
