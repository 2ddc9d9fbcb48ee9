package intake

import (
	"strconv"
	"strings"
	"time"

	"certd/internal/canon"
	"certd/internal/refusal"
)

// A Selection names records by exactly one of its fields, and says why.
type Selection struct {
	Reason                     string
	Hashes                     []canon.Digest
	Subject, WorkflowID, AppID string
}

// maxReason is short because every event of a large erasure repeats it.
const maxReason = 2000

// Selection reads a reason and one of the members named by.
func (o *Object) selection(by ...string) Selection {
	o.Require("reason")
	s := Selection{Reason: o.Text("reason"), Hashes: o.Hashes("hashes"), Subject: o.Name("subject"), WorkflowID: o.Name("workflowId")}
	if len(s.Reason) > maxReason {
		o.Fault("reason", "must be at most %d bytes long", maxReason)
	}
	given := 0
	for _, name := range by {
		if o.Has(name) {
			given++
		}
	}
	if given != 1 {
		o.refuse(refusal.Invalid.New("give exactly one of %s", strings.Join(by, ", ")).At(o.at))
	} else if string(o.Peek("hashes").Bytes()) == "[]" {
		o.Fault("hashes", "must not be empty")
	}
	return s
}

// An Erasure is a request to erase.
type Erasure struct {
	Selection
	DryRun bool
}

// Erasure reads the body that erases.
func (l Limits) Erasure(data []byte) (Erasure, error) {
	o, err := l.Object(data)
	if err != nil {
		return Erasure{}, err
	}
	e := Erasure{o.selection("hashes", "subject", "workflowId"), o.Bool("dryRun")}
	return e, o.Close()
}

// Hold reads the body that places a legal hold.
func (l Limits) Hold(data []byte) (Selection, error) {
	o, err := l.Object(data)
	if err != nil {
		return Selection{}, err
	}
	s := o.selection("hashes", "subject", "workflowId", "appId")
	s.AppID = o.Name("appId")
	return s, o.Close()
}

// Days is a time to keep records for. nil is for ever.
type Days = *float64

// Retention says how long a tenant keeps its records.
type Retention struct {
	Days  Days            `json:"days"`
	ByApp map[string]Days `json:"byApp"`
}

// Cutoff returns the time before which an app's records are past their retention, or the zero time.
func (r Retention) Cutoff(appID string, now time.Time) time.Time {
	days, own := r.ByApp[appID]
	if !own {
		days = r.Days
	}
	if days == nil {
		return time.Time{}
	}
	return now.Add(-time.Duration(*days * float64(24*time.Hour)))
}

// maxDays is a hundred years.
const maxDays = 36_500

// Retention reads the body that sets the retention, and whether it confirms erasing at once.
func (l Limits) Retention(data []byte) (r Retention, confirm bool, err error) {
	o, err := l.Object(data)
	if err != nil {
		return r, false, err
	}
	days := func(v canon.Value, at string) Days {
		if !given(v) {
			return nil
		}
		n, err := strconv.ParseFloat(string(v.Bytes()), 64)
		if err != nil || n <= 0 || n > maxDays {
			o.refuse(refusal.Invalid.New("must be a number of days above 0 and up to %d, or null to keep for ever", maxDays).At(at))
		}
		return &n
	}
	r = Retention{Days: days(o.Raw("days").Value, "/days"), ByApp: map[string]Days{}}
	for name, v := range o.Typed("byApp", canon.Object).Members() {
		app, at := name.String(), canon.Pointer("/byApp", name.String())
		if fault := l.CheckName(app); fault != "" || app == "" {
			o.refuse(refusal.Invalid.New("is not an appId").At(at))
		}
		r.ByApp[app] = days(v, at)
	}
	confirm = o.Bool("confirm")
	return r, confirm, o.Close()
}
