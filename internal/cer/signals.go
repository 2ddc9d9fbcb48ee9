package cer

import (
	"cmp"
	"slices"

	"certd/internal/canon"
)

// A Signal is something that happened around an execution. Empty members get their defaults.
type Signal struct {
	Type      string
	Source    string
	Step      int64
	Timestamp string
	Actor     string
	Status    string
	Payload   Data
}

// ChainSignal links a workflow's step to the record before it.
func ChainSignal(stepIndex int64, previous canon.Digest) Signal {
	var w canon.Writer
	w.BeginObject("")
	w.Digest("previousCertificateHash", previous)
	w.EndObject()
	return Signal{Type: "workflow.chain", Source: "certd", Step: stepIndex, Payload: Data{Value: w.Value()}}
}

// sealSignals returns the signals as an array, stably sorted by step.
func sealSignals(signals []Signal, timestamp string, capture *capture) canon.Value {
	if len(signals) == 0 {
		return canon.Value{}
	}
	signals = slices.Clone(signals)
	slices.SortStableFunc(signals, func(a, b Signal) int { return cmp.Compare(a.Step, b.Step) })
	w := canon.NewWriter(192 * len(signals))
	w.BeginArray("")
	for i, s := range signals {
		w.BeginObject("")
		w.String("actor", cmp.Or(s.Actor, "unknown"))
		if s.Payload.Exists() {
			w.Raw("payload", s.Payload.Bytes())
		} else {
			w.Object("payload")
		}
		w.String("source", s.Source)
		w.String("status", cmp.Or(s.Status, "ok"))
		w.Int("step", s.Step)
		w.String("timestamp", cmp.Or(s.Timestamp, timestamp))
		w.String("type", s.Type)
		w.EndObject()
		if len(s.Payload.Quoted) > 0 {
			capture.addQuoted(canon.ItemPointer("/context/signals", i)+"/payload", s.Payload)
		}
	}
	w.EndArray()
	return w.Value()
}

// SignalsOf returns the signals of a record, or an absent Value if it has none.
func SignalsOf(record canon.Value) canon.Value {
	signals := record.Get("context").Get("signals")
	if signals.Kind() != canon.Array || len(signals.Bytes()) == len("[]") {
		return canon.Value{}
	}
	return signals
}

// A ContextSummary counts signals.
type ContextSummary struct {
	Count     int64            `json:"count"`
	Types     map[string]int64 `json:"types"`
	StepRange *StepRange       `json:"stepRange"`
}

// StepRange is the lowest and highest step among some signals.
type StepRange struct {
	Min int64 `json:"min"`
	Max int64 `json:"max"`
}

// Add counts an array of signals.
func (s *ContextSummary) Add(signals canon.Value) {
	for _, signal := range signals.Items() {
		if s.Types == nil {
			s.Types = map[string]int64{}
		}
		s.Count++
		s.Types[signal.Get("type").Text()]++
		if step, ok := signal.Get("step").Int(); ok {
			s.StepRange = cmp.Or(s.StepRange, &StepRange{step, step})
			s.StepRange.Min, s.StepRange.Max = min(s.StepRange.Min, step), max(s.StepRange.Max, step)
		}
	}
}

// ContextInfo derives what travels beside a record from its array of signals.
func ContextInfo(signals canon.Value) canon.Value {
	var summary ContextSummary
	summary.Add(signals)
	list := signals.Bytes()
	if !signals.Exists() {
		list = []byte("[]")
	}
	var w canon.Writer
	w.BeginObject("")
	w.Digest("contextHash", canon.Sum(list))
	w.BeginObject("contextSummary")
	w.Int("count", summary.Count)
	if r := summary.StepRange; r != nil {
		w.BeginObject("stepRange")
		w.Int("max", r.Max)
		w.Int("min", r.Min)
		w.EndObject()
	} else {
		w.Nullable("stepRange", "")
	}
	w.BeginObject("types")
	for name, count := range summary.Types {
		w.Name(canon.NameOf(name))
		w.Int("", count)
	}
	w.EndObject()
	w.EndObject()
	w.EndObject()
	return w.Value()
}

// Merge counts the signals of another summary too.
func (s *ContextSummary) Merge(other ContextSummary) {
	if s.Types == nil {
		s.Types = map[string]int64{}
	}
	s.Count += other.Count
	for name, count := range other.Types {
		s.Types[name] += count
	}
	if r := other.StepRange; r != nil {
		s.StepRange = cmp.Or(s.StepRange, &StepRange{r.Min, r.Max})
		s.StepRange.Min, s.StepRange.Max = min(s.StepRange.Min, r.Min), max(s.StepRange.Max, r.Max)
	}
}
