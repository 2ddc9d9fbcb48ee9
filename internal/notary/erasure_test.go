package notary_test

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"certd/internal/nodetest"
)

const day = 24 * time.Hour

func start(t *testing.T) *nodetest.Server {
	t.Parallel()
	return nodetest.Start(t)
}

func seal(c nodetest.Client, members string) string {
	c.T.Helper()
	return c.Post("/v1/cers", `{"model": "m", "input": "in", "output": "out", `+members+`}`).Want(201).Text("certificateHash")
}

func erase(c nodetest.Client, members string) *nodetest.Reply {
	c.T.Helper()
	return c.Post("/v1/erasures", `{"reason": "asked for", `+members+`}`)
}

func hashes(list ...string) string { return `["` + strings.Join(list, `","`) + `"]` }

// workflow starts one with three steps, and returns their hashes.
func workflow(c nodetest.Client, id, members string) (steps []string) {
	c.T.Helper()
	c.Post("/v1/workflows", `{"id": "`+id+`"`+members+`}`).Want(201)
	for i := range 3 {
		steps = append(steps, c.Post("/v1/workflows/"+id+"/steps", fmt.Sprintf(`{"stepId": "s%d", "name": "step", "output": "done"}`, i)).Want(201).Text("certificateHash"))
	}
	return steps
}

func finalize(c nodetest.Client, id string) *nodetest.Reply {
	c.T.Helper()
	return c.Post("/v1/workflows/"+id+"/finalize", "").Want(201)
}

func sweep(s *nodetest.Server) error {
	tenants, err := s.Notary.Tenants(s.T.Context())
	if err != nil {
		return err
	}
	return errors.Join(s.Notary.Sweep(s.T.Context(), tenants[0]), s.Notary.SweepStepless(s.T.Context(), tenants[0]))
}

func mustSweep(s *nodetest.Server) {
	s.T.Helper()
	if err := sweep(s); err != nil {
		s.T.Fatal(err)
	}
}

// dump returns every row of every table as text, with bytea in hex.
func dump(s *nodetest.Server) string {
	var rows []string
	for _, table := range s.SQL(`SELECT tablename FROM pg_tables WHERE schemaname = current_schema()`) {
		rows = append(rows, s.SQL(`SELECT t::text FROM `+table+` t`)...)
	}
	return strings.Join(rows, "\n")
}

func TestErasureLeavesNoContent(t *testing.T) {
	s := start(t)
	const common = `"subject": "MARK-subject", "conversationId": "MARK-talk", "meta": {"a": "MARK-meta"}, "signals": [{"type": "MARK-type", "source": "MARK-source"}]`
	// Enough to fill blocks of the log and to need two pieces.
	var batch strings.Builder
	for i := range 1100 {
		fmt.Fprintf(&batch, `{"executionId": "MARK-%d", "workflowId": "MARK-loose", "provider": "MARK-p", "model": "MARK-m%d", "input": "MARK-in", "output": {"MARK-name": 1}, "appId": "app%d", %s}`+"\n", i, i%3, i%2, common)
	}
	s.Post("/v1/cers/batch", batch.String()).Want(200)
	for _, id := range []string{"MARK-open", "MARK-done"} {
		s.Post("/v1/workflows", `{"id": "`+id+`", "subject": "MARK-subject", "projectTitle": "MARK title", "projectGoal": "MARK-goal", "appName": "MARK-app", "tags": ["MARK-tag"]}`).Want(201)
		s.Post("/v1/workflows/"+id+"/steps", `{"stepId": "MARK-step", "name": "MARK-name", "output": "MARK-out", "stepSummary": "MARK-summary", `+common+`}`).Want(201)
	}
	s.Post("/v1/workflows", `{"id": "MARK-empty", "subject": "MARK-subject"}`).Want(201)
	project := finalize(s.Client, "MARK-done")
	action := s.Post("/v1/actions", `{"idempotencyKey": "MARK-key", "actionType": "MARK-type", "targetSystem": "MARK-system", "title": "MARK-title", "subject": "MARK-subject"}`).Want(201).Text("id")
	s.Key("approver", "approver").Post("/v1/actions/"+action+"/approvals", `{"approved": false, "comment": "MARK-comment"}`).Want(200)
	hold := s.Post("/v1/holds", `{"reason": "a case", "subject": "MARK-subject"}`).Want(201).Text("id")
	s.Do(http.MethodDelete, "/v1/holds/"+hold, "").Want(204)
	bystander := seal(s.Client, `"subject": "someone else"`)

	marked := func() bool {
		all := strings.ToLower(dump(s))
		return strings.Contains(all, "mark") || strings.Contains(all, hex.EncodeToString([]byte("MARK")))
	}
	before := s.Get("/v1/log").Text("size")
	planned := erase(s.Client, `"subject": "MARK-subject", "dryRun": true`).Want(200).Is("workflows", "4", "events", "[]")
	if s.Get("/v1/log").Is("size", before); !marked() {
		t.Fatal("a dry run erased, or the dump shows nothing")
	}
	done := erase(s.Client, `"subject": "MARK-subject"`).Want(201).Is("workflows", "4", "held", "[]")
	if got, want := len(done.Value("erased").Texts()), 1100+2+3+2; got != want || len(planned.Value("erased").Texts()) != want {
		t.Errorf("erased %d and planned %d, want %d", got, len(planned.Value("erased").Texts()), want)
	}
	if marked() {
		t.Errorf("content is left in the database")
	}
	erase(s.Client, `"subject": "MARK-subject"`).Want(200).Is("erased", "[]")

	s.Get("/v1/cers/" + bystander).Want(200)
	s.Get("/v1/stats?kind=execution").Is("total", "1")
	s.Get("/v1/projects").Is("items", "[]")
	s.Get("/v1/actions").Is("items", "[]")
	s.Get("/v1/workflows").Is("items", "[]")
	s.Get("/v1/projects/"+project.Text("projectHash")).Want(410).Is("erasure/receipt/event", "erasure")
	s.Get("/v1/actions/" + action).Want(410)
	s.Get("/v1/workflows/MARK-open").Want(410)
	s.Post("/v1/workflows/MARK-open/steps", `{"name": "late", "output": 1}`).Want(410)
	s.Post("/v1/workflows/MARK-open/finalize", ``).Want(410)
	s.Post("/v1/workflows", `{"id": "MARK-empty"}`).Want(410)
	s.Post("/v1/projects", project.Text("projectBundle")).Want(410)
	// The names of an erased facet come back with a new record that has them.
	s.Post("/v1/cers", `{"provider": "MARK-p", "model": "MARK-m0", "appId": "app0", "input": 1, "output": 1}`).Want(201)
	s.Get("/v1/stats?model=MARK-m0").Is("total", "1")
}

func TestErasedRecordIsGoneForGood(t *testing.T) {
	s := start(t)
	agent := s.Key("agent", "agent")
	const body = `{"executionId": "e", "appId": "shop", "model": "m", "input": 1, "output": 2}`
	first := agent.Post("/v1/cers", body).Want(201)
	hash, unknown := first.Text("certificateHash"), "sha256:"+strings.Repeat("1", 64)
	erase(agent, `"hashes": `+hashes(hash)).Want(403)
	erase(s.Tenant("other"), `"hashes": `+hashes(hash)).Want(200).Is("erased", "[]", "unknown", hashes(hash))
	event := erase(s.Client, `"hashes": `+hashes(hash, hash, unknown)).Want(201).Is("erased", hashes(hash), "unknown", hashes(unknown)).Text("events/0")

	gone := agent.Get("/v1/cers/"+hash).Want(410, "ERASED").Is("erasure/cer/snapshot/output", `{"erased":`+hashes(hash)+`,"reason":"asked for","requestedBy":"admin"}`)
	s.Post("/verify", gone.Text("erasure")).Is("assurance", "signed", "signer/event", "erasure")
	s.Key("shop", "read:shop").Get("/v1/cers/" + hash).Want(410)
	s.Key("blog", "read:blog").Get("/v1/cers/" + hash).Want(404)
	agent.Post("/v1/cers", body).Want(410)
	agent.Post("/v1/cers", first.Text("cer")).Want(410)
	s.Post("/v1/workflows", `{"id": "w"}`).Want(201)
	s.Post("/v1/workflows/w/steps", `{"cer": `+first.Text("cer")+`}`).Want(410)
	s.Post("/v1/workflows/w/steps", `{"certificateHash": "`+hash+`"}`).Want(410)
	erase(s.Client, `"hashes": `+hashes(hash, event)).Want(200).Is("alreadyErased", hashes(hash), "kept", hashes(event))

	for _, bad := range []string{`"hashes": []`, `"dryRun": true`, `"subject": "a", "workflowId": "b"`, `"hashes": ["abc"]`} {
		erase(s.Client, bad).Want(422)
	}
}

func TestProjectsOutliveTheirSteps(t *testing.T) {
	s := start(t)
	steps := workflow(s.Client, "w", "")
	erase(s.Client, `"hashes": `+hashes(steps[2])).Want(201).Is("workflows", "0")
	s.Post("/v1/workflows/w/steps", `{"name": "after", "output": 1}`).Want(201).Is("cer/snapshot/prevStepHash", steps[2])
	project := finalize(s.Client, "w")
	s.Post("/verify", project.String()).Is("ok", "true", "steps/2/erased", "true", "steps/1/erased", "")

	// A bundle from before the erasure brings nothing back.
	other := workflow(s.Client, "w2", "")
	whole := finalize(s.Client, "w2")
	erase(s.Client, `"hashes": `+hashes(other[0])).Want(201)
	again := s.Post("/v1/projects", whole.Text("projectBundle")).Want(200).Is("projectBundle/embeddedBundles/s0", "")
	s.Post("/verify", again.String()).Is("ok", "true")
	s.Get("/v1/cers/" + other[0]).Want(410)

	// Naming a project takes its own text and leaves its records.
	erase(s.Client, `"hashes": `+hashes(whole.Text("projectHash"))).Want(201).Is("erased", hashes(whole.Text("projectHash")))
	s.Get("/v1/cers/" + other[1]).Want(200)
	// A project goes with its last step.
	erase(s.Client, `"workflowId": "w"`).Want(201).Is("workflows", "1", "erased/3", project.Text("projectHash"))
}

func TestForeignErasureExcusesNothing(t *testing.T) {
	s := start(t)
	steps := workflow(s.Client, "w", "")
	project := finalize(s.Client, "w")
	record := project.Text("projectBundle/embeddedBundles/s1")
	cut := strings.Replace(project.String(), `"s1":`+record+",", "", 1)
	with := func(erasure string) *nodetest.Reply { return s.Post("/verify", `{"erasures": [`+erasure+`], `+cut[1:]) }

	with(s.Post("/v1/cers", `{"provider": "certd", "model": "erasure", "input": "erasure", "output": {"erased": `+hashes(steps[1])+`}}`).String()).
		Is("code", "STEP_REGISTRY_MISMATCH")
	other := s.Tenant("other")
	other.Post("/v1/cers", record).Want(201)
	with(other.Get("/v1/cers/"+erase(other, `"hashes": `+hashes(steps[1])).Text("events/0")).String()).Is("code", "STEP_REGISTRY_MISMATCH")
	with(s.Get("/v1/cers/"+erase(s.Client, `"hashes": `+hashes(steps[1])).Text("events/0")).String()).Is("code", "OK")
}

func TestHoldsBlockErasure(t *testing.T) {
	s := start(t)
	steps := workflow(s.Client, "w", `, "appId": "shop", "subject": "customer-7"`)
	project := finalize(s.Client, "w").Text("projectHash")
	for _, by := range []string{`"subject": "customer-7"`, `"workflowId": "w"`, `"appId": "shop"`, `"hashes": ` + hashes(project), `"hashes": ` + hashes(steps...)} {
		id := s.Post("/v1/holds", `{"reason": "a case", `+by+`}`).Want(201).Is("matchesNow", "true").Text("id")
		s.Get("/v1/holds").Is("items/0/id", id, "items/1", "")
		erase(s.Client, `"workflowId": "w"`).Want(200).Is("erased", "[]", "held", hashes(append(steps[:3:3], project)...))
		s.Do(http.MethodDelete, "/v1/holds/"+id, "").Want(204)
		s.Do(http.MethodDelete, "/v1/holds/"+id, "").Want(404)
	}
	for _, typo := range []string{`"subject": "customer7"`, `"workflowId": "W"`, `"appId": "shp"`, `"hashes": ` + hashes(project, "sha256:"+strings.Repeat("1", 64))} {
		s.Post("/v1/holds", `{"reason": "a case", `+typo+`}`).Want(201).Is("matchesNow", "false")
	}
	events := s.Get("/v1/cers?model=hold.placed&order=asc")
	if event := s.Get("/v1/cers/" + events.Text("items/0/certificateHash")); strings.Contains(event.String(), "customer-7") || event.Text("cer/snapshot/output/subjectDigest") == "" {
		t.Errorf("a hold's event must have its subject only as a digest: %s", event)
	}
	s.Post("/v1/actions", `{"idempotencyKey": "k", "actionType": "a", "targetSystem": "t", "title": "open", "subject": "customer-8"}`).Want(201)
	erase(s.Client, `"subject": "customer-8"`).Want(200).Is("erased", "[]", "workflows", "0")
}

func TestHoldRacingErasure(t *testing.T) {
	s := start(t)
	replica := s.Replica()
	for i := range 20 {
		selection := fmt.Sprintf(`"subject": "s%d"`, i)
		hash := seal(s.Client, selection)
		var hold, erasure *nodetest.Reply
		var both sync.WaitGroup
		both.Go(func() { hold = replica.Post("/v1/holds", `{"reason": "a case", `+selection+`}`) })
		both.Go(func() { erasure = erase(s.Client, selection) })
		both.Wait()
		if erasure.Status == http.StatusOK {
			erasure.Is("held", hashes(hash))
			s.Get("/v1/cers/" + hash).Want(200)
			continue
		}
		erasedAt, _ := s.Get("/v1/cers/" + hash).Want(410).Value("erasure/logIndex").Int()
		if heldAt, _ := hold.Want(201).Value("logIndex").Int(); heldAt < erasedAt {
			t.Fatalf("erased at %d, after the hold at %d", erasedAt, heldAt)
		}
	}
}

func TestRetention(t *testing.T) {
	s := start(t)
	put := func(body string) *nodetest.Reply { return s.Do(http.MethodPut, "/v1/retention", body) }
	s.Get("/v1/retention").Is("days", "null", "byApp", "{}")
	steps := workflow(s.Client, "w", "")
	project := finalize(s.Client, "w").Text("projectHash")
	brief, lasting := seal(s.Client, `"appId": "brief"`), seal(s.Client, `"appId": "lasting"`)
	s.Post("/v1/holds", `{"reason": "a case", "hashes": `+hashes(steps[1])+`}`).Want(201)

	s.Advance(10 * day)
	mustSweep(s)
	s.Get("/v1/cers/" + brief).Want(200)
	put(`{"days": 0}`).Want(422)
	put(`{"days": 5, "byApp": {"lasting": null}}`).Want(409, "CONFIRMATION_REQUIRED").Is("errors/0/detail", `this retention would erase 3 records now, for good; send it again with "confirm": true`)
	s.Get("/v1/retention").Is("days", "null")
	put(`{"days": 30, "byApp": {"brief": 5, "lasting": null}, "confirm": true}`).Want(200).Is("wouldErase", "1")
	mustSweep(s)
	s.Get("/v1/cers/"+brief).Want(410).Is("erasure/receipt/principal", "certd")
	s.Get("/v1/cers/" + steps[0]).Want(200)

	s.Advance(25 * day)
	young := seal(s.Client, `"subject": "young"`)
	var replicas sync.WaitGroup
	for _, replica := range []*nodetest.Server{s, s.Replica(), s.Replica()} {
		replicas.Go(func() {
			if err := sweep(replica); err != nil {
				t.Error(err)
			}
		})
	}
	replicas.Wait()
	s.Get("/v1/stats?model=erasure").Is("total", "2")
	for _, hash := range []string{steps[1], lasting, young} {
		s.Get("/v1/cers/" + hash).Want(200)
	}
	verdict := s.Post("/verify?require=logged", s.Get("/v1/projects/"+project+"?proof=true").String()).
		Is("ok", "true", "steps/0/erased", "true", "steps/1/erased", "", "steps/2/erased", "true")
	if !strings.Contains(verdict.Text("summary"), "2 of them erased") {
		t.Errorf("summary = %s", verdict.Text("summary"))
	}
	s.Get("/v1/cers?model=retention.changed").Is("items/0/principal", "admin")
}

func TestWorkflowsWithoutStepsExpire(t *testing.T) {
	s := start(t)
	for _, members := range []string{`"id": "idle"`, `"id": "late"`, `"id": "lasting", "appId": "lasting"`, `"id": "held", "subject": "held"`} {
		s.Post("/v1/workflows", "{"+members+"}").Want(201)
	}
	s.Post("/v1/holds", `{"reason": "a case", "subject": "held"}`).Want(201)
	s.Advance(6 * day)
	s.Do(http.MethodPut, "/v1/retention", `{"days": 5, "byApp": {"lasting": null}}`).Want(409).
		Is("errors/0/detail", `this retention would erase 0 records and 2 workflows without steps now, for good; send it again with "confirm": true`)
	s.Do(http.MethodPut, "/v1/retention", `{"days": 5, "byApp": {"lasting": null}, "confirm": true}`).Want(200)
	s.Post("/v1/workflows/late/steps", `{"name": "late", "output": 1}`).Want(201)
	s.Post("/v1/workflows", `{"id": "young", "startedAt": "2001-01-01T00:00:00Z"}`).Want(201)
	mustSweep(s)
	for id, status := range map[string]int{"idle": 410, "late": 200, "lasting": 200, "held": 200, "young": 200} {
		s.Get("/v1/workflows/" + id).Want(status)
	}
}

func TestEditedColumnsEraseNothing(t *testing.T) {
	s := start(t)
	awkward := seal(s.Client, `"subject": "awkward"`)
	s.Do(http.MethodPut, "/v1/retention", `{"days": 30}`).Want(200)
	s.SQL(`UPDATE entries SET subject = 'leaver', attested_at = '2001-01-01' WHERE log_index = 0`)
	erase(s.Client, `"subject": "leaver"`).Want(200).Is("erased", "[]", "damaged", hashes(awkward))
	if sweep(s) == nil {
		t.Error("the sweep did not report the edited record")
	}
	s.Get("/v1/cers/" + awkward).Want(200)
}
