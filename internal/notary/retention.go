package notary

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"

	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/intake"
	"certd/internal/prose"
	"certd/internal/refusal"
	"certd/internal/store"
)

func readRetention(ctx context.Context, r store.Reader, t auth.Tenant) (retention intake.Retention, err error) {
	controls, err := r.Controls(ctx, t)
	if data := controls[retentionControl]; err == nil && data != nil {
		err = json.Unmarshal(data, &retention)
	}
	return retention, err
}

// Retention returns how long the tenant keeps its records.
func (n *Notary) Retention(ctx context.Context, key *auth.Key) (intake.Retention, error) {
	if err := key.Need(auth.Admin, ""); err != nil {
		return intake.Retention{}, err
	}
	return readRetention(ctx, n.store.Reader, key.Tenant)
}

// SetRetention saves and logs a retention, and returns how many records it
// would erase now. If that is any, it needs confirm.
func (n *Notary) SetRetention(ctx context.Context, key *auth.Key, retention intake.Retention, confirm bool) (int, error) {
	if err := key.Need(auth.Admin, ""); err != nil {
		return 0, err
	}
	e := n.erasing(key.Tenant, key.Name, "", true)
	tally, err := e.pastRetention(ctx, retention)
	if err != nil {
		return 0, err
	}
	if e.after = nil; !confirm {
		if err := e.stepless(ctx, retention); err != nil {
			return 0, err
		}
		what := prose.Count(tally.records, "record")
		if e.result.Workflows > 0 {
			what += " and " + prose.Count(e.result.Workflows, "workflow") + " without steps"
		}
		if tally.records+e.result.Workflows > 0 {
			return tally.records, refusal.Kind{Status: http.StatusConflict, Code: "CONFIRMATION_REQUIRED"}.
				New(`this retention would erase %s now, for good; send it again with "confirm": true`, what).At("/confirm")
		}
	}
	data, errWrite := json.Marshal(retention)
	body, err := canon.Parse(data)
	if err := cmp.Or(errWrite, err); err != nil {
		return 0, err
	}
	return tally.records, n.setControl(ctx, key, retentionChanged, retentionControl, body.Bytes(), func(w *canon.Writer) { w.Int("wouldErase", int64(tally.records)) })
}

var errRetentionChanged = errors.New("the retention was changed during a sweep")

// Sweep erases the tenant's records that are past their retention. Any number of replicas can do so at once.
func (n *Notary) Sweep(ctx context.Context, t auth.Tenant) error {
	return n.sweep(ctx, t, func(e *erasing, retention intake.Retention) error {
		tally, err := e.pastRetention(ctx, retention)
		if err == nil && tally.damaged > 0 {
			return fmt.Errorf("%d records past their retention were left: %w", tally.damaged, store.ErrTampered)
		}
		return err
	})
}

// SweepStepless is Sweep for the workflows that never got a step. It looks at every old workflow, so it is for doing seldom.
func (n *Notary) SweepStepless(ctx context.Context, t auth.Tenant) error {
	return n.sweep(ctx, t, func(e *erasing, retention intake.Retention) error { return e.stepless(ctx, retention) })
}

// sweep runs erase under the tenant's retention, for as long as that stays the same.
func (n *Notary) sweep(ctx context.Context, t auth.Tenant, erase func(*erasing, intake.Retention) error) error {
	retention, err := readRetention(ctx, n.store.Reader, t)
	if err != nil {
		return err
	}
	e := n.erasing(t, auth.Node, "The retention period has passed.", false)
	e.still = func(ctx context.Context, r store.Reader) error {
		now, err := readRetention(ctx, r, t)
		if err == nil && !reflect.DeepEqual(now, retention) {
			err = errRetentionChanged
		}
		return err
	}
	if err := erase(e, retention); !errors.Is(err, errRetentionChanged) {
		return err
	}
	return nil
}

type tally struct{ records, damaged int }

// pastRetention erases app by app. It keeps only counts, so that its memory does not grow with the table.
func (e *erasing) pastRetention(ctx context.Context, retention intake.Retention) (t tally, err error) {
	if retention.Days == nil && len(retention.ByApp) == 0 {
		return t, nil
	}
	apps, err := e.store.Apps(ctx, e.tenant)
	e.after = func() {
		t.records, t.damaged = t.records+len(e.result.Erased)-e.result.Projects, t.damaged+len(e.result.Damaged)
		e.result = Erasure{}
	}
	for _, app := range apps {
		cutoff := retention.Cutoff(app, e.Now())
		if cutoff.IsZero() || err != nil {
			continue
		}
		// An empty filter matches every app, but an empty scope only records without one.
		sight := store.SeeAll
		if app == "" {
			sight = store.Sight{Scopes: []string{""}}
		}
		err = e.matching(ctx, sight, store.RecordFilter{Facet: store.Facet{AppID: app}, Period: store.Period{To: cutoff}}, nil)
	}
	return t, err
}

// stepless erases the text of the workflows that are past their retention without a step, and so have no record to age.
func (e *erasing) stepless(ctx context.Context, retention intake.Retention) error {
	now := e.Now()
	latest := retention.Cutoff("", now)
	for app := range retention.ByApp {
		if cutoff := retention.Cutoff(app, now); cutoff.After(latest) {
			latest = cutoff
		}
	}
	if latest.IsZero() {
		return nil
	}
	rows, err := e.store.SteplessWorkflows(ctx, e.tenant, latest)
	if err != nil {
		return err
	}
	e.onlyEmpty = true
	return e.workflows(ctx, keysOf(slices.DeleteFunc(rows, func(w *store.Workflow) bool { return !w.CreatedAt.Before(retention.Cutoff(w.AppID, now)) })))
}
