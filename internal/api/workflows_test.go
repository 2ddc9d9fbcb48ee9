package api_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"certd/internal/nodetest"
)

func TestWorkflowInALine(t *testing.T) {
	s := serve(t)
	const start = `{"id":"a/b 50%","projectTitle":"Refund","appId":"shop","subject":"ann","enableSignals":true,"tags":["old"],"model":"mine"}`
	const path = "/v1/workflows/a%2Fb%2050%25"
	started := s.Post("/v1/workflows", start).Want(201).Is("id", "a/b 50%", "state", "open", "stepCount", "0")
	s.Advance(1e9)
	s.Post("/v1/workflows", start).Want(200).Is("startedAt", started.Text("startedAt"))
	s.Post("/v1/workflows", `{"id":"a/b 50%"}`).Want(409, "EXECUTION_MUTATION_DETECTED")
	s.Post(path+"/finalize", "").Want(422)

	bodies := []string{
		`{"stepId":"plan","name":"Plan \ud83d","output":{"b":1,"a":[2]}}`,
		`{"stepId":"call","kind":"execution","model":"gpt","input":"private","output":"o","stepType":"llm","stepSummary":"Asked"}`,
		`{"kind":"tool","name":"pay","input":1,"output":2,"appId":"bank"}`,
	}
	var steps []*nodetest.Reply
	for i, body := range bodies {
		step := s.Post(path+"/steps", body, "Idempotency-Key: third").Want(201)
		step.Is("sequence", fmt.Sprint(i), "cer/snapshot/stepIndex", fmt.Sprint(i), "cer/snapshot/workflowId", "a/b 50%", "cer/snapshot/subject", "ann")
		if wantSigned(s.Client, step); i > 0 {
			previous := steps[i-1].Text("certificateHash")
			step.Is("cer/snapshot/prevStepHash", previous, "cer/context/signals/0/payload/previousCertificateHash", previous)
		}
		steps = append(steps, step)
	}
	steps[0].Is("cer/snapshot/output", `{"a":[2],"b":1}`, "cer/snapshot/provider", "agent-kit", "cer/snapshot/model", "mine",
		"cer/snapshot/appId", "shop", "cer/snapshot/prevStepHash", "", "cer/context", "", "receipt/kind", "step")
	steps[2].Is("stepId", "third", "cer/snapshot/appId", "bank")
	open := s.Get(path).Want(200).Is("stepCount", "3", "contextSummary", `{"count":2,"stepRange":{"max":2,"min":1},"types":{"workflow.chain":2}}`,
		"steps/1/stepLabel", "gpt", "steps/1/stepType", "llm", "steps/1/stepSummary", "Asked", "steps/2/stepLabel", "pay")
	wantList(t, "parents", pluck(open.Value("steps"), "parentStepIds"), "", `["plan"]`, `["call"]`)

	project := s.Post(path+"/finalize", `{"projectSummary":"Done","tags":["new"],"completedAt":"2030-01-01T00:00:00+01:00"}`).Want(201)
	project.Is("projectBundle/projectBundleId", "a/b 50%", "projectBundle/stepRegistry", open.Text("steps"), "projectBundle/tags", `["new"]`, "logIndex", "3",
		"projectBundle/projectSummary", "Done", "projectBundle/completedAt", "2030-01-01T00:00:00+01:00", "projectBundle/embeddedBundles/call", steps[1].Text("cer"))
	wantSigned(s.Client, project).Is("envelope/passedSteps", "3")
	s.Post("/verify", strings.Replace(project.String(), `"private"`, `"Private"`, 1)).Is("code", "INPUT_HASH_MISMATCH", "steps/0/ok", "true", "steps/1/ok", "false")

	other := replicaOf(s)
	other.Get(path).Is("state", "finalized", "projectHash", project.Text("projectHash"))
	for _, body := range []string{"", `{"projectSummary":"Other"}`, `not JSON`} {
		unchecked(other.Client).Post(path+"/finalize", body).Want(200).Is("", project.Text(""))
	}
	for _, c := range []nodetest.Client{s.Client, other.Client} {
		for i, body := range bodies {
			c.Post(path+"/steps", body, "Idempotency-Key: third").Want(200).Is("", steps[i].Text(""))
		}
		c.Post(path+"/steps", namedStep("plan")).Want(409, "EXECUTION_MUTATION_DETECTED")
		c.Post(path+"/steps", namedStep("late")).Want(409, "WORKFLOW_FINALIZED")
	}
	read := "/v1/projects/" + project.Text("projectHash")
	wantSigned(s.Client, s.Get(read+"?proof=true").Want(200)).Is("assurance", "logged")
	if bare := s.Get(read + "?format=bundle").Want(200); bare.String() != project.Text("projectBundle") {
		t.Errorf("the bare bundle is not canonical: %s", bare)
	}
	s.Get(read, "Prefer: return=minimal").Want(200).Is("projectBundle", "", "signature", project.Text("signature"))
	s.Get("/v1/cers/" + project.Text("projectHash")).Want(404)
	s.Get("/v1/projects/" + steps[0].Text("certificateHash")).Want(404)
	s.Get("/v1/log").Is("size", "4")
}

func TestWorkflowAsAGraph(t *testing.T) {
	s := serve(t)
	stored := s.Post("/v1/cers", withID("stored")).Want(201)
	elsewhere := s.Tenant("elsewhere")
	ready := elsewhere.Post("/v1/cers", withID("ready")).Want(201)
	s.Post("/v1/workflows", "", "Idempotency-Key: w").Want(201).Is("id", "w", "projectTitle", "Workflow")
	const steps = "/v1/workflows/w/steps"
	byHash := `{"certificateHash":"` + stored.Text("certificateHash") + `"`
	array := `[{"name":"A","output":1},` + namedStep("b", `"parentStepIds":[]`) + `,` + byHash + `},{"cer":` + ready.Text("cer") + `},` +
		namedStep("join", `"parentStepIds":["k/0","b"]`) + `]`
	first := s.Post(steps, array, "Idempotency-Key: k").Want(201).Is("2/signature", stored.Text("signature"), "3/cer", ready.Text("cer"), "3/receipt/tenant", "default")
	wantList(t, "ids", pluck(first.Value(""), "stepId"), "k/0", "b", "k/2", "k/3", "join")
	s.Post(steps, array, "Idempotency-Key: k").Want(200).Is("", first.Text(""))
	s.Post(steps, "["+namedStep("b", `"parentStepIds":[]`)+","+namedStep("end")+"]", "Prefer: return=minimal").Want(201).Is("0/sequence", "1", "1/sequence", "5", "1/cer", "")

	// A record that was sealed for a workflow of this id, after a step that this one lacks.
	elsewhere.Post("/v1/workflows", `{"id":"w"}`).Want(201)
	orphan := elsewhere.Post(steps, "["+namedStep("x")+","+namedStep("y")+"]").Want(201).Text("1/cer")
	size := logSize(s.Client)
	for step, status := range map[string]int{
		byHash + `,"stepId":"twice"}`: 422, `{"cer":` + orphan + `}`: 422, `{"cer":` + strings.Replace(ready.Text("cer"), `"out"`, `"OUT"`, 1) + `}`: 422,
		namedStep("reused", `"executionId":"stored"`): 409, namedStep("b", `"parentStepIds":["join"]`): 409,
		`{"certificateHash":"` + elsewhere.Post("/v1/cers", execution()).Text("certificateHash") + `"}`: 404,
	} {
		s.Post(steps, "["+namedStep("fine")+","+step+"]").Want(status)
	}
	s.Get("/v1/log").Is("size", size)

	project := s.Post("/v1/workflows/w/finalize", "").Want(201)
	wantSigned(s.Client, project)
	wantList(t, "parents", pluck(project.Value("projectBundle/stepRegistry"), "parentStepIds"), "", "", "", "", `["k/0","b"]`, `["join"]`)
}

func TestManyStepsByHash(t *testing.T) {
	s := serve(t)
	var hashes []string
	for _, line := range s.Post("/v1/cers/batch", strings.Repeat(execution()+"\n", 40)).Want(200).Lines() {
		hashes = append(hashes, line.Text("certificateHash"))
	}
	s.Post("/v1/workflows", `{"id":"w"}`).Want(201)
	steps := `[{"certificateHash":"` + strings.Join(hashes, `"},{"certificateHash":"`) + `"}]`
	for _, status := range []int{201, 200} {
		wantList(t, "steps", pluck(s.Post("/v1/workflows/w/steps", steps).Want(status).Value(""), "certificateHash"), hashes...)
	}
}

func TestRegister(t *testing.T) {
	s := serve(t)
	elsewhere := s.Tenant("elsewhere")
	made := finished(elsewhere, `{"id":"p","appId":"shop"}`)
	bundle, record := made.Text("projectBundle"), made.Value("projectBundle/embeddedBundles/only")

	s.Key("narrow", "seal:bank").Post("/v1/projects", bundle).Want(403)
	registered := s.Post("/v1/projects", bundle).Want(201).Is("projectBundle", bundle, "receipt/tenant", "default", "logIndex", "2")
	s.Post("/v1/projects", `{"bundle":`+bundle+`}`).Want(200).Is("", registered.Text(""))
	wantSigned(s.Client, s.Get("/v1/cers/"+record.Get("certificateHash").Text()).Want(200))
	s.Post("/v1/workflows", `{"id":"p"}`).Want(409)
	s.Post("/v1/workflows/p/steps", namedStep("more")).Want(404)
	s.Post("/v1/projects", finished(s.Tenant("third"), `{"id":"p"}`).Text("projectBundle")).Want(409, "EXECUTION_MUTATION_DETECTED")

	taken := s.Tenant("taken")
	taken.Post("/v1/cers", withID(record.Get("snapshot").Get("executionId").Text())).Want(201)
	taken.Post("/v1/projects", bundle).Want(409).Is("errors/0/pointer", "/embeddedBundles/only")
	taken.Get("/v1/log").Is("size", "1")
}

// A project this large goes to the database in several pieces, which must still be one transaction.
func TestRegisterLargeProject(t *testing.T) {
	s := serve(t)
	elsewhere, here := unchecked(s.Tenant("elsewhere")), unchecked(s.Client)
	elsewhere.Post("/v1/workflows", `{"id":"p"}`).Want(201)
	for i := range 5 {
		elsewhere.Post("/v1/workflows/p/steps", fmt.Sprintf(`{"name":"%d","output":%q}`, i, strings.Repeat("x", 3<<20))).Want(201)
	}
	made := elsewhere.Post("/v1/workflows/p/finalize", "").Want(201)
	bundle := made.Text("projectBundle")

	here.Post("/v1/cers", withID("first")).Want(201)
	s.SQL(`ALTER TABLE projects ADD CONSTRAINT refuse CHECK (false) NOT VALID`)
	here.Post("/v1/projects", bundle).Want(503)
	here.Get("/v1/log").Is("size", "1")
	s.SQL(`ALTER TABLE projects DROP CONSTRAINT refuse`)
	here.Post("/v1/projects", bundle).Want(201).Is("logIndex", "6")
	if got := here.Get("/v1/projects/" + made.Text("projectHash") + "?format=bundle").String(); got != bundle {
		t.Errorf("the stored bundle has %d bytes, and differs from the %d that were sent", len(got), len(bundle))
	}
}

func TestAppendsRaceAFinalize(t *testing.T) {
	s := serve(t)
	replicas := []nodetest.Client{s.Client, replicaOf(s).Client}
	for round := range 3 {
		path := "/v1/workflows/" + s.Post("/v1/workflows", `{"enableSignals":true}`).Want(201).Text("id")
		s.Post(path+"/steps", namedStep("first")).Want(201)
		appended := make(chan struct{}, 40)
		replies := atOnce(42, func(i int) *nodetest.Reply {
			if i < 40 {
				defer func() { appended <- struct{}{} }()
				return replicas[i%2].Post(path+"/steps", namedStep(fmt.Sprint(i)))
			}
			for range 6 * round {
				<-appended
			}
			return replicas[i%2].Post(path+"/finalize", "")
		})
		project := replies[40]
		if replies[41].Is("", project.Text("")); project.Status+replies[41].Status != 200+201 {
			t.Fatalf("the finalizes got %d and %d: %s", project.Status, replies[41].Status, project)
		}
		wantSigned(s.Client, project)
		ids, hashes := pluck(project.Value("projectBundle/stepRegistry"), "stepId"), pluck(project.Value("projectBundle/stepRegistry"), "certificateHash")
		for i, reply := range replies[:40] {
			if place := slices.Index(ids, fmt.Sprint(i)); place < 0 {
				reply.Want(409, "WORKFLOW_FINALIZED")
			} else {
				reply.Want(201).Is("sequence", fmt.Sprint(place), "certificateHash", hashes[place], "cer/snapshot/prevStepHash", hashes[place-1])
			}
		}
		if stored := s.Get("/v1/cers?workflowId=" + project.Text("projectBundle/projectBundleId")); len(pluck(stored.Value("items"), "kind")) != len(ids) {
			t.Errorf("a refused step left a record behind: %s", stored)
		}
	}
}
