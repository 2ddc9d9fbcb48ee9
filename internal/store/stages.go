package store

import (
	"context"
	"fmt"

	"certd/internal/auth"
)

// StepsOf returns all the steps of each workflow in order, with its closing mark if it has one.
func (r Reader) StepsOf(ctx context.Context, t auth.Tenant, workflows []Key) (map[Key][]Step, error) {
	steps, err := all(ctx, r, "read a workflow's steps", r.scanStep, `SELECT `+stepColumns+` FROM unnest($2::uuid[]) AS wanted(key),
		LATERAL (SELECT * FROM steps WHERE tenant_id = $1 AND workflow_key = wanted.key ORDER BY sequence OFFSET 0) AS s`, t.ID, workflows)
	found := make(map[Key][]Step, len(workflows))
	for _, s := range steps {
		if next := len(found[s.Workflow]); int(s.Sequence) != next {
			return nil, fmt.Errorf("step %d is missing: %w", next, ErrTampered)
		}
		found[s.Workflow] = append(found[s.Workflow], s)
	}
	return found, err
}
