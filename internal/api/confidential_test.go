package api_test

import (
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"certd/internal/nodetest"
)

// The content, in a name and in values, of every confidential request here.
const (
	secretWord   = "hunter2secret"
	secretDigits = "9007199254740993"
	secretInput  = `{"` + secretWord + `":[` + secretDigits + `]}`
	secretOutput = `"` + secretWord + ` approved"`
	secretPair   = `"input":` + secretInput + `,"output":` + secretOutput
)

func confidentially(id, members string) string {
	return `{"protocolVersion":"1.3.1","executionId":"` + id + `",` + members + `}`
}

func confidentialCall(id string) string {
	return confidentially(id, `"kind":"execution","model":"m","prompt":"readable prompt",`+secretPair)
}

func withoutKind(body string) string { return strings.Replace(body, `"kind":"execution",`, "", 1) }

// discloses checks the right and a wrong value against a record, with the salts of a reply.
func discloses(s *nodetest.Server, record, input, output string, reply *nodetest.Reply, at string) {
	s.T.Helper()
	file := func(input, output string) string {
		return fmt.Sprintf(`{"cer":%s,"openings":{"input":{"salt":%q,"value":%s},"output":{"salt":%q,"value":%s}}}`,
			record, reply.Text(at+"openings/input/salt"), input, reply.Text(at+"openings/output/salt"), output)
	}
	s.Post("/verify", file(input, output)).Is("code", "OK", "contentMode", "confidential", "disclosed", `["input","output"]`)
	s.Post("/verify", file(input, `"denied"`)).Is("code", "OUTPUT_HASH_MISMATCH")
	s.Post("/verify", file(`{}`, output)).Is("code", "INPUT_HASH_MISMATCH")
}

func TestConfidentialContentReachesNoTableLogOrReply(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	var replies []string
	secrets := []string{secretWord, secretDigits}
	post := func(path, body string) *nodetest.Reply {
		t.Helper()
		reply := s.Post(path, body)
		replies = append(replies, reply.String())
		return reply
	}
	s.Post("/v1/workflows", `{"id":"w","enableSignals":true}`).Want(http.StatusCreated)
	const steps = "/v1/workflows/w/steps"
	// An integer beyond a double is committed to as a string of its digits.
	sealedInput := strings.Replace(secretInput, secretDigits, `"`+secretDigits+`"`, 1)

	for _, c := range []struct{ path, body, at, output string }{
		{"/v1/cers", confidentialCall("one"), "", secretOutput},
		{"/v1/cers", confidentially("tool", `"kind":"tool","name":"t",`+secretPair), "", secretOutput},
		{"/v1/cers", confidentially("failed", `"kind":"tool","name":"t","input":`+secretInput+`,"error":`+secretOutput), "", `{"error":` + secretOutput + `}`},
		{"/v1/cers/batch", confidentialCall("line"), "", secretOutput},
		{steps, confidentialCall("step"), "", secretOutput},
		{steps, "[" + confidentially("item", `"kind":"tool","name":"t",`+secretPair) + "]", "0/", secretOutput},
		{"/v1/cer/ai/certify", withoutKind(confidentialCall("certified")), "", secretOutput},
	} {
		first := post(c.path, c.body)
		stored := s.Get("/v1/cers/"+first.Text(c.at+"certificateHash")).Want(http.StatusOK).Is("openings", "", "cer/snapshot/input/mode", "confidential")
		discloses(s, stored.Text("cer"), sealedInput, c.output, first, c.at)
		post(c.path, c.body).Want(http.StatusOK).Is(c.at+"receipt", first.Text(c.at+"receipt"), c.at+"openings", first.Text(c.at+"openings"))
		changed := post(c.path, strings.Replace(c.body, "approved", "denied", 1))
		if !strings.Contains(changed.String(), "EXECUTION_MUTATION_DETECTED") || strings.Contains(changed.String(), "salt") {
			t.Errorf("%s: other content under one id got %s", c.path, changed)
		}
		secrets = append(secrets, first.Text(c.at+"openings/input/salt"), first.Text(c.at+"openings/output/salt"))
	}
	created := post("/v1/cer/ai/create", withoutKind(confidentialCall("created"))).Want(http.StatusOK)
	discloses(s, created.Text("cer"), sealedInput, secretOutput, created, "")
	post("/api/attest", created.Text("cer")).Want(http.StatusOK)
	s.Post("/verify?require=signed", post("/v1/workflows/w/finalize", "").Want(http.StatusCreated).String()).Is("code", "OK")

	s.Post("/v1/workflows", `{"id":"open"}`).Want(http.StatusCreated)
	size, good := s.Get("/v1/log").Text("size"), confidentialCall("bad")
	for _, body := range []string{
		good[:len(good)-5],
		strings.Replace(good, secretDigits, "NaN", 1),
		strings.Replace(good, secretDigits, "1e400", 1),
		strings.Replace(good, secretDigits, `{"`+secretWord+`":1,"`+secretWord+`":2}`, 1),
		strings.Replace(good, secretDigits, strings.Repeat("[", 210)+strings.Repeat("]", 210), 1),
		strings.Replace(good, secretDigits, strings.Repeat("[", 300)+strings.Repeat("]", 300), 1),
		strings.Replace(good, "approved", `\ud83d`, 1),
		strings.Replace(good, "approved", "\xff", 1),
		strings.Replace(good, `"output"`, `"outptu"`, 1),
		strings.Replace(good, `"output"`, `"outputHash"`, 1),
		strings.Replace(good, `"model":"m"`, `"model":"m","inputHash":"sha256:`+strings.Repeat("0", 64)+`"`, 1),
		strings.Replace(good, `"model":"m",`, "", 1),
		confidentially("bad", `"kind":"decision","provider":"p","model":"m","decision":"d","output":`+secretOutput),
		confidentially("bad", `"kind":"step","name":"n","output":`+secretOutput),
	} {
		for _, reply := range []*nodetest.Reply{
			post("/v1/cers", body), post("/v1/cers/batch", body).Lines()[0], post("/v1/workflows/open/steps", body), post("/v1/workflows/open/steps", "["+body+"]"),
			post("/v1/cer/ai/certify", withoutKind(body)), post("/v1/cer/ai/create", withoutKind(body)),
		} {
			if reply.Status != http.StatusBadRequest && reply.Status != http.StatusUnprocessableEntity {
				t.Errorf("%.200s got %d: %s", body, reply.Status, reply)
			}
		}
	}
	s.Get("/v1/log").Is("size", size)

	var dump []string
	for _, table := range s.SQL(`SELECT oid::regclass FROM pg_class WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace`) {
		dump = append(dump, s.SQL(`SELECT t::text FROM `+table+` t`)...)
	}
	if !strings.Contains(strings.Join(dump, "\n"), hex.EncodeToString([]byte("readable prompt"))) || s.Logs.Len() < len(replies) {
		t.Fatal("the dump or the log lacks what it must have, so a search of it shows nothing")
	}
	for _, line := range s.Logs.All() {
		dump = append(dump, fmt.Sprint(line.Message, line.ContextMap()))
	}
	search := func(texts, secrets []string) {
		for _, text := range texts {
			for _, secret := range secrets {
				if strings.Contains(text, secret) || strings.Contains(text, hex.EncodeToString([]byte(secret))) {
					t.Errorf("%s is in %.400s", secret, text)
				}
			}
		}
	}
	search(dump, secrets)
	search(replies, []string{secretWord, secretDigits})
}

func TestConfidentialSaltsAreTheCallersOwn(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	same := confidentially("e", `"model":"m","input":"yes","output":"yes"`)
	first, other := s.Post("/v1/cers", same).Want(http.StatusCreated), s.Key("other", "agent")
	// Another key cannot test a guess by replaying it.
	other.Post("/v1/cers", same).Want(http.StatusConflict)
	s.Replica().Post("/v1/cers", same).Want(http.StatusOK).Is("openings", first.Text("openings"))

	seen := map[string]bool{first.Text("openings/output/salt"): true}
	for i, reply := range []*nodetest.Reply{
		first,
		other.Post("/v1/cer/ai/create", same),
		s.Tenant("elsewhere").Post("/v1/cers", same),
		nodetest.Start(t).Post("/v1/cers", same),
		s.Post("/v1/cers", strings.Replace(same, `"e"`, `"f"`, 1)),
		s.Post("/v1/cer/ai/create", strings.Replace(same, "yes", "no", 1)),
	} {
		salt := reply.Text("openings/input/salt")
		if len(salt) != 64 || seen[salt] {
			t.Errorf("request %d got the salt %q", i, salt)
		}
		seen[salt] = true
	}
}
