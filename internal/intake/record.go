package intake

import (
	"cmp"

	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/refusal"
)

// A Record is a request to seal a draft, or to store a record that was made elsewhere.
type Record struct {
	Draft cer.Draft
	Ready canon.Value
	// At points at the draft or the ready-made record in the request.
	At string
}

// Record reads the body of one record. retryID stands in for a missing executionId.
func (l Limits) Record(data []byte, retryID string) (Record, error) {
	if len(data) > l.RecordBytes {
		return Record{}, l.recordTooLarge("")
	}
	body, err := l.Read(data)
	if err != nil {
		return Record{}, err
	}
	root := body.Root()
	var r Record
	switch {
	case root.Has("bundleType") || root.Has("snapshot"):
		return body.ready(root.value, ""), body.Err()
	case root.Has("cer"):
		r = body.ready(root.Typed("cer", canon.Object), "/cer")
	default:
		root.Raw("cer")
		kind := root.OneOf("kind", string(cer.Execution), string(cer.Tool), string(cer.Decision))
		if err := body.Err(); err != nil {
			return r, err
		}
		if kind == "" && !root.Has("model") && (root.Has("name") || root.Has("decision")) {
			body.refuse(refusal.UnknownMember.New(`a body without a kind is a model call; add "kind": "tool" or "kind": "decision"`).At("/kind"))
		}
		r.Draft = root.Draft(cmp.Or(cer.Kind(kind), cer.Execution))
		r.Draft.ExecutionID = cmp.Or(r.Draft.ExecutionID, retryID)
	}
	return r, root.Close()
}

func (l Limits) recordTooLarge(at string) *refusal.Error {
	return refusal.TooLarge.New("a record may be at most %d bytes; send large content by its hash", l.RecordBytes).At(at)
}

// ready takes a record that was made elsewhere. Its hashes are the notary's to check.
func (b *Body) ready(record cer.Data, at string) Record {
	b.requireExact()
	b.requireDepth(record.Value, at, b.VerifyDepth)
	if len(record.Bytes()) > b.RecordBytes {
		b.refuse(b.recordTooLarge(at))
	}
	if len(record.Quoted) > 0 {
		b.refuse(refusal.Unhashable.New("this integer is too large for a double, so other digits would give the same hash").At(at + record.Quoted[0]))
	}
	b.requireNames(record.Get("snapshot"), at+"/snapshot", "executionId", "appId", "workflowId", "conversationId", "subject", "provider", "model")
	return Record{Ready: record.Value, At: at}
}

// requireExact refuses a ready-made artifact that a verifier would not hash.
func (b *Body) requireExact() {
	if flaw := b.doc.Flaw; flaw != nil {
		b.refuse(refusal.Unhashable.New("%s", flaw.Reason).At(flaw.Pointer))
	}
}

// requireNames holds the members of a ready-made artifact that become search columns to the rule for names.
func (b *Body) requireNames(object canon.Value, at string, names ...string) {
	for _, name := range names {
		if fault := b.CheckName(object.Get(name).Text()); fault != "" {
			b.refuse(refusal.Invalid.New("%s", fault).At(at + "/" + name))
		}
	}
}

// Draft reads the members of a record of one kind.
func (o *Object) Draft(kind cer.Kind) cer.Draft {
	o.RequireSealable()
	d := cer.Draft{Kind: kind, Meta: o.Typed("meta", canon.Object), Signals: o.Signals()}
	d.ExecutionID = o.Name("executionId")
	d.Timestamp = o.Timestamp("timestamp")
	d.CreatedAt = o.Timestamp("createdAt")
	d.AppID = o.Name("appId")
	d.WorkflowID = o.Name("workflowId")
	d.ConversationID = o.Name("conversationId")
	d.Subject = o.Name("subject")
	d.ProtocolVersion = o.OneOf("protocolVersion", cer.Protocol120, cer.Protocol130, cer.Protocol131)
	switch kind {
	case cer.Tool:
		o.tool(&d)
	case cer.Decision:
		o.decision(&d)
	case cer.Step:
		o.namedStep(&d)
	default:
		o.execution(&d)
	}
	if d.ProtocolVersion == cer.Protocol131 && kind != cer.Execution && kind != cer.Tool {
		o.Fault("protocolVersion", "only an execution or a tool call can be confidential, since a %s repeats its input as its prompt", kind)
	}
	return d
}

func (o *Object) modelCall(d *cer.Draft) {
	o.Require("model")
	d.Provider, d.Model, d.ModelVersion = o.Name("provider"), o.Name("model"), o.Text("modelVersion")
	d.Parameters = o.Typed("parameters", canon.Object)
	for _, name := range [...]string{"temperature", "maxTokens", "topP", "seed"} { // others are sealed as they are
		if d.Parameters.Get(name).Is("") {
			d.Parameters = d.Parameters.With(name, cer.Data{})
		}
	}
	if name, fault := cer.CheckParameters(d.Parameters); fault != "" {
		o.Fault("parameters/"+name, "%s", fault)
	}
}

func (o *Object) execution(d *cer.Draft) {
	o.modelCall(d)
	d.Prompt = o.Text("prompt")
	confidential := d.ProtocolVersion == cer.Protocol131
	d.Input, d.Output = o.content("input", "inputHash", confidential), o.content("output", "outputHash", confidential)
	for call := range o.Objects("toolCalls") {
		call.Require("toolId")
		call.Text("toolId")
		call.Timestamp("at")
		call.Hash("inputHash")
		call.Hash("outputHash")
		d.ToolCalls = o.Peek("toolCalls")
	}
}

// content reads an input or an output, for which its hash can stand in.
func (o *Object) content(name, hashName string, confidential bool) cer.Content {
	data := o.Raw(name)
	hash, hashed := o.Hash(hashName)
	switch {
	case hashed && confidential:
		o.Fault(hashName, "a confidential record needs the raw %s, to commit to it under a salt", name)
	case hashed && (!data.Exists() || data.Kind() == canon.Null):
		return cer.Content{Hash: hash}
	case hashed && hash != cer.ContentHash(data.Value):
		o.Fault(hashName, "is not the hash of the %s beside it; send one or the other", name)
	case !data.Exists() && o.value.Kind() == canon.Object:
		o.Fault(name, "is required, or %s in its place", hashName)
	}
	return cer.Content{Data: data}
}

// present reads content that must be there, though it may be null or "".
func (o *Object) present(name string) cer.Content {
	data := o.Raw(name)
	if !data.Exists() && o.value.Kind() == canon.Object {
		o.Fault(name, "is required")
	}
	return cer.Content{Data: data}
}

func (o *Object) tool(d *cer.Draft) {
	o.Require("name")
	d.Model = o.Name("name")
	d.Prompt, d.Provider, d.Input = d.Model, cmp.Or(o.Name("provider"), "tool"), o.present("input")

	if failure := o.Any("error"); !failure.Exists() {
		d.Output = o.present("output")
	} else if output := o.Raw("output"); output.Exists() && output.Kind() != canon.Null {
		o.Fault("error", "a tool call has an output or an error, not both")
	} else {
		d.Output.Data = cer.Data{}.With("error", failure)
	}

	o.Each("tags", func(string) string { return "" })
	for _, name := range [...]string{"source", "tags"} {
		switch {
		case !o.Has(name):
			o.Raw(name)
		case d.Meta.Get(name).Exists():
			o.Fault(name, "goes into meta, which already has it")
		case name == "source":
			d.Meta = d.Meta.With(name, o.Typed(name, canon.String))
		default:
			d.Meta = d.Meta.With(name, o.Raw(name))
		}
	}
}

func (o *Object) decision(d *cer.Draft) {
	o.Require("decision", "provider")
	o.modelCall(d)
	d.Input.Data = o.Typed("decision", canon.String)
	d.Prompt, d.Output = d.Input.Text(), o.present("output")
}

// namedStep reads a workflow's simplest step, whose output is always sealed as text.
func (o *Object) namedStep(d *cer.Draft) {
	o.Require("name")
	d.Input.Data = o.Typed("name", canon.String)
	d.Prompt, d.Output = d.Input.Text(), o.present("output")
	if kind := d.Output.Kind(); kind != canon.String && kind != canon.Null {
		d.Output.Value = canon.Text(string(d.Output.Bytes()))
		if len(d.Output.Quoted) > 0 {
			d.Output.Quoted = []string{""}
		}
	}
}

// Signals reads the member signals.
func (o *Object) Signals() []cer.Signal {
	var signals []cer.Signal
	for s := range o.Objects("signals") {
		s.Require("type", "source")
		signals = append(signals, cer.Signal{
			Type:      s.Text("type"),
			Source:    s.Text("source"),
			Step:      s.Int("step", int64(len(signals))),
			Timestamp: s.Timestamp("timestamp"),
			Actor:     s.Text("actor"),
			Status:    s.Text("status"),
			Payload:   s.Typed("payload", canon.Object),
		})
	}
	return signals
}
