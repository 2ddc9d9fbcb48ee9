package action

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"certd/internal/canon"
	"certd/internal/intake"
)

// An Effect is what a rule does with a proposal.
type Effect string

// The effects.
const (
	Allow   Effect = "allow"
	Approve Effect = "approve"
	Deny    Effect = "deny"
)

// These bound the work that a policy puts on each proposal.
const (
	maxRules     = 200
	maxApprovals = 20
	maxCondition = 4096
	maxCost      = 100_000
)

type rule struct {
	name, risk string
	effect     Effect
	approvals  int
	condition  cel.Program
}

// A Policy is a tenant's ordered rules. It is safe for concurrent use.
type Policy struct {
	// JSON is its canonical form, with the defaults filled in, and Hash the hash of that.
	JSON  []byte
	Hash  canon.Digest
	rules []rule
}

// NoRules is the policy of a tenant that has not saved one.
const NoRules = `{"rules":[]}`

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("action", cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable("principal", cel.MapType(cel.StringType, cel.StringType)),
		cel.CrossTypeNumericComparisons(true), // JSON has only doubles, and people write amount > 1000
		cel.ParserExpressionSizeLimit(maxCondition))
})

// fields are what a condition may ask of each variable.
var fields = map[string][]string{"action": proposalMembers, "principal": {"name", "root"}}

// ReadPolicy reads and compiles a policy, and refuses one with a bad rule.
func ReadPolicy(l intake.Limits, data []byte) (*Policy, error) {
	o, err := l.Object(data)
	if err != nil {
		return nil, err
	}
	o.Require("rules")
	o.Hash("policyHash") // so that a policy that was read can be edited and sent back
	p := new(Policy)
	var w canon.Writer
	w.BeginObject("")
	w.BeginArray("rules")
	for item := range o.Objects("rules") {
		if len(p.rules) == maxRules {
			o.Fault("rules", "must have at most %d items", maxRules)
			break
		}
		r := readRule(item, &w)
		if r.name != "" && slices.ContainsFunc(p.rules, func(other rule) bool { return other.name == r.name }) {
			item.Fault("name", "must be unique, since a decision names its rule")
		}
		p.rules = append(p.rules, r)
	}
	w.EndArray()
	w.EndObject()
	p.JSON = w.Value().Bytes()
	p.Hash = canon.Sum(p.JSON)
	return p, o.Close()
}

func readRule(o *intake.Object, w *canon.Writer) rule {
	o.Require("name", "when", "effect")
	r := rule{name: o.Name("name"), risk: o.Name("risk"), effect: Effect(o.OneOf("effect", string(Allow), string(Approve), string(Deny)))}
	if r.effect == Approve {
		if r.approvals = int(o.Int("approvals", 1)); r.approvals < 1 || r.approvals > maxApprovals {
			o.Fault("approvals", "must be from 1 to %d", maxApprovals)
			r.approvals = 0
		}
	} else if o.Int("approvals", 0) != 0 {
		o.Fault("approvals", "counts only with the effect approve")
	}
	when := o.Text("when")
	var err error
	if r.condition, err = compile(when); err != nil && when != "" {
		o.Fault("when", "%v", err)
	}
	w.BeginObject("")
	w.String("name", r.name)
	w.String("when", when)
	w.String("effect", string(r.effect))
	w.Optional("risk", r.risk)
	if r.effect == Approve {
		w.Int("approvals", int64(r.approvals))
	}
	w.EndObject()
	return r
}

func compile(condition string) (cel.Program, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	tree, issues := env.Compile(condition)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("is not a valid CEL condition: column %d: %s", first.Location.Column()+1, first.Message)
	}
	if kind := tree.OutputType(); kind != cel.BoolType && kind != cel.DynType {
		return nil, fmt.Errorf("must give true or false, but gives %s", kind)
	}
	// A misspelt field would otherwise show only when a proposal slipped past its rule.
	for _, e := range ast.MatchDescendants(ast.NavigateAST(tree.NativeRep()), ast.KindMatcher(ast.SelectKind)) {
		variable, field := e.AsSelect().Operand().AsIdent(), e.AsSelect().FieldName()
		if known := fields[variable]; known != nil && !slices.Contains(known, field) {
			return nil, fmt.Errorf("%s has no field %s; it has %s", variable, field, strings.Join(known, ", "))
		}
	}
	return env.Program(tree, cel.CostLimit(maxCost))
}

// A Decision is what a policy says of one proposal.
type Decision struct {
	Effect     Effect
	Approvals  int
	Rule, Risk string
	Reason     string
	PolicyHash canon.Digest
}

// Decide applies the first rule that matches. Where none does, or one cannot be evaluated, a person
// decides. After that a later rule counts only if it is stricter, so leaving a member out loosens nothing.
func (p *Policy) Decide(proposal Proposal, name, root string) Decision {
	d := Decision{Effect: Approve, Approvals: 1, Reason: "no rule matched", PolicyHash: p.Hash}
	var action any // CEL takes JSON only as Go's generic values
	if err := json.Unmarshal(proposal.Data.Bytes(), &action, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)); err != nil {
		action = nil // which fails each rule that reads it
	}
	input := map[string]any{"action": action, "principal": map[string]string{"name": name, "root": root}}
	unsure := false
	for _, r := range p.rules {
		switch matched, err := r.matches(input); {
		case err != nil && !unsure:
			unsure, d.Reason = true, fmt.Sprintf("the rule %q could not be evaluated: %.200v", r.name, err)
		case matched && unsure && r.effect != Deny && r.approvals <= d.Approvals:
			return d
		case matched:
			return Decision{Effect: r.effect, Approvals: r.approvals, Rule: r.name, Risk: r.risk, Reason: "the rule matched", PolicyHash: p.Hash}
		}
	}
	return d
}

func (r rule) matches(input any) (bool, error) {
	result, _, err := r.condition.Eval(input)
	if err != nil {
		return false, err
	}
	matched, ok := result.Value().(bool)
	if !ok {
		return false, errors.New("it gave neither true nor false")
	}
	return matched, nil
}
