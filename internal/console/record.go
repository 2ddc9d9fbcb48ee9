package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"certd/internal/attest"
	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/intake"
	"certd/internal/notary"
	"certd/internal/store"
	"certd/internal/web"
)

type recordPage struct {
	Hash                    canon.Digest
	Title, Kind             string
	Report                  *report
	Facts, Parameters, Span facts
	Contents                []content
	ToolCalls               few[facts]
	Signals                 few[signal]
	Stringified             few[string]
	OTel, Meta, Receipt     *excerpt
	Signature               string
	Projects                []*store.Project
}

// A content is a record's prompt, input or output. At most one of Missing, Commitment, Hash and Body is set.
type content struct {
	Name             string
	Missing          bool
	Commitment, Hash string
	Body             *excerpt
	// Chat is Body read as a conversation, if it is one.
	Chat few[message]
	// Reformatted is set if Body was sealed as JSON text.
	Reformatted bool
}

type signal struct {
	Type, Source, Actor, Step, At, Offset string
	Status                                badge
	Payload                               *excerpt
}

// A snapshot is the hashed part of a record, which knows its own stand-in values.
type snapshot struct {
	canon.Value
	defaulted map[string]bool
}

func snapshotOf(record canon.Value) snapshot {
	s := snapshot{record.Get("snapshot"), map[string]bool{}}
	for _, pointer := range s.Get("capture").Get("defaulted").Texts() {
		s.defaulted[pointer] = true
	}
	return s
}

func (s snapshot) missing(path string) bool { return s.defaulted["/snapshot/"+path] }

// observed returns a member's text, or nothing if it is a stand-in.
func (s snapshot) observed(name string) string {
	if s.missing(name) {
		return ""
	}
	return s.Get(name).Text()
}

var kindNames = map[cer.Kind]string{cer.Execution: "Model call", cer.Tool: "Tool call", cer.Decision: "Decision",
	cer.Step: "Workflow step", cer.Action: "Stage of an action", cer.Event: "Event recorded by certd"}

func (s *console) showRecord(c *web.Call) error {
	hash, err := c.HashParam()
	if err != nil {
		return err
	}
	p, err := s.Record(c.Context(), c.Key, hash, true)
	if err != nil {
		return err
	}
	verdict, err := s.verifyStored(c.Key, p)
	if err != nil {
		return err
	}
	record, _ := canon.Parse(p.Artifact) // the notary has parsed both
	receipt, _ := canon.Parse(p.Receipt)
	page := describeRecord(record, receipt)
	page.Hash, page.Report, page.Signature = hash, describeVerdict(verdict), attest.Encode(p.Signature)
	if page.Projects, err = s.Projects(c.Context(), c.Key, store.ProjectFilter{Holding: &hash}, store.FirstPage(10)); err != nil {
		return err
	}
	return render(c, http.StatusOK, "record", page.Title, page)
}

func describeRecord(record, receipt canon.Value) recordPage {
	s, kind, room := snapshotOf(record), cer.Kind(receipt.Get("kind").Text()), newAllowance()
	page := recordPage{Kind: cmp.Or(kindNames[kind], "Record"), Title: s.observed("model"), Receipt: room.excerpt(receipt),
		Facts: s.facts(), Parameters: s.parameters(kind), Span: s.span().facts(),
		Stringified: firstOf(s.Get("capture").Get("stringified").Texts(), mostListed)}
	if kind == cer.Decision || kind == cer.Step {
		page.Title = s.observed("prompt")
	}
	page.Title = cmp.Or(s.span().Get("name").Text(), page.Title, page.Kind)
	if page.OTel = room.excerpt(s.span().Value); page.OTel != nil && kind == cer.Step {
		page.Kind = "Span or event"
	}

	// The output goes first, so that a long input cannot use up its room.
	output := s.content(room, "output", "Output")
	// Several kinds fill the prompt and the input with the name that is the title.
	if prompt := s.Get("prompt"); prompt.Exists() && (kind == cer.Execution || (prompt.Text() != short(page.Title) && !prompt.Equal(s.Get("model")))) {
		page.Contents = append(page.Contents, s.content(room, "prompt", "Prompt"))
	}
	if kind == cer.Execution || kind == cer.Tool || s.missing("input") || !s.Get("input").Equal(s.Get("prompt")) {
		page.Contents = append(page.Contents, s.content(room, "input", "Input"))
	}
	page.Contents = append(page.Contents, output)

	if kind != cer.Tool { // whose one entry repeats the record
		page.ToolCalls = firstItems(s.Get("toolCalls"), mostListed, func(call canon.Value) (fs facts) {
			fs.text("Tool", call.Get("toolId").Text())
			fs.text("Called at", when(call.Get("at").Text()))
			fs.code("Input hash", call.Get("inputHash").Text())
			fs.code("Output hash", call.Get("outputHash").Text())
			return fs
		})
	}
	page.Signals = room.signals(cer.SignalsOf(record))
	if meta := record.Get("meta"); meta.Len() > 0 {
		page.Meta = room.excerpt(meta)
	}
	return page
}

func (s snapshot) content(room *allowance, member, name string) content {
	switch v := s.Get(member); {
	case s.missing(member):
		return content{Name: name, Missing: true}
	case !v.Exists():
		return content{Name: name, Hash: s.Get(member + "Hash").Text()}
	case cer.Concealed(s.Value, member):
		return content{Name: name, Commitment: cmp.Or(v.Get("commitment").Text(), "(none)")}
	default:
		chat := room.conversation(v)
		if inner := unwrap(v); len(chat.Items) == 0 && inner.Kind() != v.Kind() {
			return content{Name: name, Body: room.excerpt(inner), Reformatted: true}
		}
		return content{Name: name, Chat: chat, Body: room.excerpt(v)}
	}
}

func (s snapshot) facts() (fs facts) {
	for _, member := range [...][2]string{{"provider", "Provider"}, {"model", "Model"}, {"modelVersion", "Model version"},
		{"appId", "App"}, {"subject", "Subject"}, {"workflowId", "Workflow"}, {"conversationId", "Conversation"}} {
		f := fact{Name: member[1], Value: s.observed(member[0]), Missing: s.missing(member[0])}
		if member[0] != "modelVersion" && f.Value == short(f.Value) {
			f.URL = recordsURL(url.Values{member[0]: {f.Value}})
		}
		fs.add(f)
	}
	fs.add(fact{Name: "Time in the record", Value: when(s.observed("timestamp")), Missing: s.missing("timestamp")})
	fs.code("Execution ID", s.Get("executionId").Text())
	if previous, ok := canon.ParseDigest(s.Get("prevStepHash").Text()); ok {
		fs.add(fact{Name: "Step before", Value: shortHash(previous), URL: home + "records/" + previous.String()})
	}
	fs.text("Protocol", s.Get("protocolVersion").Text())
	return fs
}

func (s snapshot) parameters(kind cer.Kind) (fs facts) {
	for name, v := range s.Get("parameters").Members() {
		// Only a model call lists the zeros that the schema demands as stand-ins. Elsewhere a zero may be one too.
		filler := kind != cer.Execution && plain(v) == "0" && slices.Contains([]string{"temperature", "maxTokens"}, name.String())
		switch {
		case len(fs) == mostListed:
			return append(fs, fact{Name: "…", Value: "The download has the rest."})
		case s.missing(canon.Pointer("parameters", name.String())):
			fs.add(fact{Name: name.String(), Missing: true})
		case v.Kind() != canon.Null && !filler:
			fs.text(name.String(), plain(v))
		}
	}
	return fs
}

const mostSignals = 200

func (a *allowance) signals(list canon.Value) few[signal] {
	var first time.Time
	return firstItems(list, mostSignals, func(v canon.Value) signal {
		s := signal{Type: v.Get("type").Text(), Source: v.Get("source").Text(), Step: plain(v.Get("step")), At: v.Get("timestamp").Text()}
		// "unknown" and "ok" are what a signal gets when the caller says nothing.
		if actor := v.Get("actor"); !actor.Is("unknown") {
			s.Actor = actor.Text()
		}
		if status := v.Get("status"); !status.Is("ok") {
			s.Status = badge{caution, status.Text()}
		}
		if at, ok := intake.ParseTime(s.At); ok {
			if first = cmp.Or(first, at); at.After(first) {
				s.Offset = "+" + span(at.Sub(first))
			}
		}
		if payload := v.Get("payload"); string(payload.Bytes()) != "{}" {
			s.Payload = a.excerpt(payload)
		}
		return s
	})
}

// download serves a package with its proof, as a file that verifies offline.
func download(what string, read func(context.Context, *auth.Key, canon.Digest, bool) (notary.Package, error)) web.Handler {
	return func(c *web.Call) error {
		hash, err := c.HashParam()
		if err != nil {
			return err
		}
		p, err := read(c.Context(), c.Key, hash, true)
		if err != nil {
			return err
		}
		parts := p.Parts(false)
		return sendFile(c, what, hash, parts[:]...)
	}
}

func sendFile(c *web.Call, what string, hash canon.Digest, parts ...[]byte) error {
	c.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="%s-%s.json"`, what, shortHash(hash)))
	return c.Send(http.StatusOK, "application/json", parts...)
}
