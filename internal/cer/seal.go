package cer

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"certd/internal/canon"
	"certd/internal/refusal"
	"certd/internal/release"
)

// Kind says what a record is about. It decides which defaults the record owns up to.
type Kind string

// The kinds of record.
const (
	Execution Kind = "execution"
	Tool      Kind = "tool"
	Decision  Kind = "decision"
	Step      Kind = "step"
	Action    Kind = "action" // a stage of a governed action
	Event     Kind = "event"  // recorded by certd of its own accord
)

// Kinds lists them all.
var Kinds = []Kind{Execution, Tool, Decision, Step, Action, Event}

// Data is a caller's JSON. Quoted points, from the value itself, at what was turned into a string.
type Data struct {
	canon.Value
	Quoted []string
}

// With returns an object, which may be absent, with one member set or removed.
func (d Data) With(name string, member Data) Data {
	quoted := slices.Clone(d.Quoted)
	for _, pointer := range member.Quoted {
		quoted = append(quoted, "/"+name+pointer)
	}
	// Reading is lenient here: a flaw in either part has refused its request already.
	doc, _ := canon.Read(d.Value.With(name, member.Bytes()), 1<<14)
	return Data{Value: doc.Value, Quoted: quoted}
}

// Content is an input or an output: the data, or only its hash.
type Content struct {
	Data
	Hash canon.Digest // used when there is no data
}

// A Draft is a record before it is sealed. ExecutionID, Timestamp, CreatedAt
// and Model are required; Seal fills in the rest.
type Draft struct {
	Kind Kind
	Facts
	Prompt        string
	Input, Output Content
	Parameters    Data
	ToolCalls     canon.Value
	Signals       []Signal
	Meta          Data
	// StepIndex is the record's place in a workflow that certd keeps, if it is in one.
	StepIndex *int64
	// OTel is what a span said beyond the members above.
	OTel Data
	// Defaulted points at further members that hold a stand-in, not what was observed.
	Defaulted []string
	// Salt is required by protocol 1.3.1, which seals commitments in place of the input and output.
	Salt Salter

	sdkVersion string
}

// ErrLoneSurrogate is returned when a draft's protocol cannot hash its content.
var ErrLoneSurrogate = errors.New("the record holds half of a surrogate pair, which protocol 1.3 cannot hash; remove it or use protocolVersion 1.2.0")

// Repeating returns d with the values that were generated when first was
// sealed, so that the two hash alike exactly when the caller sent the same.
func (d Draft) Repeating(first canon.Value) Draft {
	was, snapshot := Read(first), first.Get("snapshot")
	d.ExecutionID = cmp.Or(d.ExecutionID, was.ExecutionID)
	d.Timestamp = cmp.Or(d.Timestamp, was.Timestamp)
	d.CreatedAt = cmp.Or(d.CreatedAt, was.CreatedAt)
	d.sdkVersion = snapshot.Get("sdkVersion").Text()
	// meta takes no part in the comparison, so neither may what capture says about it.
	d.Meta = Data{}
	for _, pointer := range snapshot.Get("capture").Get("stringified").Texts() {
		if rest, ok := strings.CutPrefix(pointer, "/meta"); ok {
			d.Meta.Quoted = append(d.Meta.Quoted, rest)
		}
	}
	return d
}

// Seal writes the draft as a canonical record and hashes it.
func Seal(d Draft) (Record, error) {
	if name, fault := CheckParameters(d.Parameters); fault != "" {
		return Record{}, refusal.Invalid.New("%s", fault).At("/parameters/" + name)
	}
	c := capture{defaulted: slices.Clone(d.Defaulted)}
	d.fillDefaults(&c)
	var openings *Openings
	if d.ProtocolVersion == Protocol131 {
		if canon.HasLoneSurrogate(d.Input.Bytes()) || canon.HasLoneSurrogate(d.Output.Bytes()) {
			return Record{}, ErrLoneSurrogate
		}
		openings = &Openings{
			Input:  d.Input.conceal(d.Salt, d.ExecutionID, "input"),
			Output: d.Output.conceal(d.Salt, d.ExecutionID, "output"),
		}
	}
	d.Input.hash("/snapshot/input", &c)
	d.Output.hash("/snapshot/output", &c)
	c.addQuoted("/snapshot/otel", d.OTel)
	signals := sealSignals(d.Signals, d.Timestamp, &c)
	c.addQuoted("/meta", d.Meta)

	w := canon.NewWriter(896 + len(d.Prompt) + len(d.Input.Bytes()) + len(d.Output.Bytes()) +
		len(d.Parameters.Bytes()) + len(d.ToolCalls.Bytes()) + len(signals.Bytes()) + len(d.Meta.Bytes()) + len(d.OTel.Bytes()))
	// value returns the value of the member just written, which began at mark.
	value := func(mark int, name string) []byte { return w.Bytes()[mark+len(name)+len(`,"":`):] }
	members := hashed{bundleType: []byte(`"` + BundleType + `"`), version: []byte(`"` + bundleVersion + `"`)}

	w.BeginObject("")
	w.Raw("bundleType", members.bundleType)
	hashAt := w.Len() + len(`,"certificateHash":"`)
	w.Digest("certificateHash", canon.Digest{})
	if mark := w.Len(); signals.Exists() {
		w.Object("context", canon.Field{Name: "signals", JSON: signals.Bytes()})
		members.context = value(mark, "context")
	}
	mark := w.Len()
	w.String("createdAt", d.CreatedAt)
	members.createdAt = value(mark, "createdAt")
	w.Raw("meta", d.Meta.Bytes())
	mark = w.Len()
	d.writeSnapshot(&w, &c)
	members.snapshot = value(mark, "snapshot")
	w.Raw("version", members.version)
	w.EndObject()

	if d.ProtocolVersion != Protocol120 && members.hasLoneSurrogate() {
		return Record{}, ErrLoneSurrogate
	}
	record := Record{JSON: w.Bytes(), Hash: members.sum(), Facts: d.Facts, Signals: signals, Openings: openings}
	record.Hash.Append(record.JSON[:hashAt]) // over the placeholder
	return record, nil
}

func (d *Draft) fillDefaults(c *capture) {
	d.ProtocolVersion = cmp.Or(d.ProtocolVersion, Protocol120)
	if d.Prompt == "" {
		d.Prompt = "(not captured)"
		c.defaulted = append(c.defaulted, "/snapshot/prompt")
	}
	if d.Provider == "" {
		d.Provider = "unknown"
		c.defaulted = append(c.defaulted, "/snapshot/provider")
	}
	// The schema has no room for null content, so that becomes text.
	for _, content := range [...]*Content{&d.Input, &d.Output} {
		if content.Kind() == canon.Null {
			content.Data = Data{Value: canon.Text("null"), Quoted: []string{""}}
		}
	}
}

func (content *Content) hash(pointer string, c *capture) {
	if content.Exists() {
		content.Hash = ContentHash(content.Value)
		c.addQuoted(pointer, content.Data)
	}
}

// writeSnapshot must keep its members in canonical order.
func (d *Draft) writeSnapshot(w *canon.Writer, c *capture) {
	parameters := sealParameters(make([]parameter, 0, 8), d.Parameters, d.Kind == Execution, c)

	w.BeginObject("snapshot")
	w.Nullable("appId", d.AppID)
	c.write(w)
	w.Optional("conversationId", d.ConversationID)
	w.String("executionId", d.ExecutionID)
	w.String("executionSurface", surface)
	w.Raw("input", d.Input.Bytes())
	w.Digest("inputHash", d.Input.Hash)
	w.String("model", d.Model)
	w.Nullable("modelVersion", d.ModelVersion)
	w.Raw("otel", d.OTel.Bytes())
	w.Raw("output", d.Output.Bytes())
	w.Digest("outputHash", d.Output.Hash)
	w.BeginObject("parameters")
	for _, p := range parameters {
		w.Name(p.name)
		w.Raw("", p.value)
	}
	w.EndObject()
	w.Optional("prevStepHash", d.PrevStepHash)
	w.String("prompt", d.Prompt)
	w.String("protocolVersion", d.ProtocolVersion)
	w.String("provider", d.Provider)
	w.String("sdkVersion", cmp.Or(d.sdkVersion, release.Name))
	if d.StepIndex != nil {
		w.Int("stepIndex", *d.StepIndex)
	}
	w.Optional("subject", d.Subject)
	w.String("timestamp", d.Timestamp)
	if d.Kind == Tool {
		w.BeginArray("toolCalls")
		w.BeginObject("")
		w.String("at", d.Timestamp)
		w.Digest("inputHash", d.Input.Hash)
		w.Digest("outputHash", d.Output.Hash)
		w.String("toolId", d.Model)
		w.EndObject()
		w.EndArray()
	} else {
		w.Raw("toolCalls", d.ToolCalls.Bytes())
	}
	w.String("type", snapshotType)
	w.Optional("workflowId", d.WorkflowID)
	w.EndObject()
}

// capture lists where sealing filled in or retyped a value for the schema's sake.
type capture struct{ defaulted, stringified []string }

func (c *capture) addQuoted(pointer string, data Data) {
	for _, rest := range data.Quoted {
		c.stringified = append(c.stringified, pointer+rest)
	}
}

func (c *capture) write(w *canon.Writer) {
	if len(c.defaulted)+len(c.stringified) == 0 {
		return
	}
	slices.Sort(c.defaulted)
	slices.Sort(c.stringified)
	w.BeginObject("capture")
	w.Strings("defaulted", slices.Compact(c.defaulted))
	w.Strings("stringified", c.stringified)
	w.EndObject()
}
