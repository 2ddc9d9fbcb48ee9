package nexart_test

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"certd/internal/attest"
	"certd/internal/canon"
	"certd/internal/node"
	"certd/internal/nodetest"
	"certd/internal/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

const execution = `{"executionId":"e-1","provider":"openai","model":"gpt-4o","prompt":"Be brief","input":"ok \ud83d","output":"approve",
	"metadata":{"team":"billing"},"context":{"signals":[{"type":"approval","source":"desk"}]}}`

func create(s *nodetest.Server, body string) string {
	s.T.Helper()
	return s.Post("/v1/cer/ai/create", body).Want(http.StatusOK).Is("ok", "true").Text("cer")
}

// with adds a member to a JSON object.
func with(object, name, value string) string { return `{"` + name + `":` + value + "," + object[1:] }

func namesOf(v canon.Value) string {
	var names []string
	for name := range v.Members() {
		names = append(names, name.String())
	}
	return strings.Join(names, " ")
}

func TestAttestRepliesInNexArtsShape(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	size := s.Get("/v1/log").Text("size")
	record := create(s, execution)
	s.Get("/v1/log").Is("size", size)

	reply := s.Post("/api/attest", record, "X-Forwarded-Proto: https").Want(http.StatusOK)
	for path, want := range map[string]string{
		"": "attestation attestationId attestorKeyId bundleType certificateHash contextInfo issuedAt kid logIndex nodeRuntimeHash ok protocolVersion " +
			"receipt signature timestamp verificationEnvelope verificationEnvelopeSignature verificationUrl",
		"attestation":                      "attestationId attestedAt bundleType certificateHash checks nodeRuntimeHash protocolVersion requestId verified",
		"timestamp":                        "provider status type",
		"verificationEnvelope":             "algorithm attestation canonicalization envelopeType kid scope signedFields specVersion",
		"verificationEnvelope/attestation": "attestationId attestedAt kid nodeRuntimeHash protocolVersion",
	} {
		if got := namesOf(reply.Value(path)); got != want {
			t.Errorf("%q has %s, want %s", path, got, want)
		}
	}
	hash := reply.Header.Get("X-Certificate-Hash")
	reply.Is("certificateHash", hash, "verificationUrl", strings.Replace(s.URL, "http", "https", 1)+"/console/records/"+hash,
		"issuedAt", reply.Text("receipt/attestedAt"), "verificationEnvelope/signedFields/bundle", `["bundleType","context","createdAt","snapshot","version"]`)
	s.Post("/verify?require=signed", with(reply.String(), "cer", record)).Is("code", "OK", "checks/verificationEnvelope", "PASS")

	s.Advance(time.Hour)
	if again := s.Post("/api/stamp", record, "X-Forwarded-Proto: https").Want(http.StatusOK); again.String() != reply.String() {
		t.Errorf("a retry gave\n%s\nwant\n%s", again, reply)
	}
	for _, query := range []string{"execution_id=e-1", "certificate_hash=" + hash} {
		s.Get("/v1/cer/public?"+query).Want(http.StatusOK).Is("cer", record, "signature", reply.Text("signature"))
		s.With("").Get("/v1/cer/public?"+query).Want(http.StatusUnauthorized).Is("error", "UNAUTHORIZED")
	}
	s.Key("stranger", "agent").Get("/v1/cer/public?execution_id=e-1").Want(http.StatusNotFound)
}

func TestCertifyOutlivesARotationAndSignsNothingUnchecked(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	first := s.Post("/v1/cer/ai/certify", execution).Want(http.StatusOK)
	first.Is("cer/meta/team", "billing", "cer/context/signals/0/type", "approval", "createdAt", first.Text("cer/createdAt"), "signatureB64Url", first.Text("signature"),
		"requestId", first.Header.Get("X-Request-Id"), "verificationUrl", s.URL+"/console/records/"+first.Text("certificateHash"))

	saved, err := s.Config.Store.Keyring.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	rotated, err := attest.ParseKeyring(saved)
	if err != nil {
		t.Fatal(err)
	}
	kid := rotated.Add(time.Now())
	if err := rotated.Activate(kid); err != nil {
		t.Fatal(err)
	}
	replica := s.Replica(func(c *node.Config) { c.Store.Keyring = rotated })
	again := replica.Post("/v1/cer/ai/certify", execution).Want(http.StatusOK).Is("receipt", first.Text("receipt"), "verificationEnvelope/kid", kid)
	for _, reply := range []*nodetest.Reply{first, again} {
		replica.Post("/verify?require=signed", reply.String()).Is("code", "OK", "checks/verificationEnvelope", "PASS")
	}

	s.SQL(`UPDATE entries SET body = convert_to(replace(convert_from(body, 'UTF8'), 'approve', 'deny'), 'UTF8') WHERE execution_id = 'e-1'`)
	replica.Post("/v1/cer/ai/certify", execution).Want(http.StatusInternalServerError).Is("error", "STORAGE_DAMAGED")
}

func TestRefusalsHaveNexArtsCodesAndStoreNothing(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	record, viewer := create(s, execution), s.Key("viewer", "viewer")
	s.Post("/api/attest", record).Want(http.StatusOK)
	size := s.Get("/v1/log").Text("size")
	const certify = "/v1/cer/ai/certify"
	for _, c := range []struct {
		path, body   string
		status       int
		code, detail string
	}{
		{"/api/attest", `{"snapshot":`, 400, "VALIDATION_ERROR", "cut short"},
		{"/api/attest", execution, 400, "INVALID_BUNDLE", "not a record"},
		{"/api/attest", strings.Replace(record, "approve", "deny", 1), 400, "INVALID_BUNDLE", "/snapshot/output: "},
		{"/api/attest", with(record, "version", `"0.1"`), 400, "INVALID_BUNDLE", "/version: "},
		{"/v1/project-bundle/register", record, 400, "INVALID_BUNDLE", "stepRegistry"},
		{certify, strings.Replace(execution, "approve", "deny", 1), 409, "EXECUTION_MUTATION_DETECTED", "use a new id"},
		{certify, `{"input":"a","output":"b"}`, 400, "VALIDATION_ERROR", "/model: is required"},
		{certify, with(execution, "outptu", "1"), 400, "VALIDATION_ERROR", "/outptu: "},
		{certify, with(execution, "meta", "{}"), 400, "VALIDATION_ERROR", "/metadata: "},
		{certify, with(execution, "signals", `[{"type":"a","source":"b"}]`), 400, "VALIDATION_ERROR", "/context/signals: "},
		{certify, strings.Replace(execution, `"signals"`, `"policy":1,"signals"`, 1), 400, "VALIDATION_ERROR", "/context/policy: "},
		{"/v1/cer/verify", `{"bundle":{},"cer":` + record + `}`, 400, "VALIDATION_ERROR", ""},
		{"/v1/project-bundle/verify", `{"bundle":` + record + `}`, 400, "INVALID_BUNDLE", "/v1/cer/verify"},
	} {
		reply := s.Post(c.path, c.body).Want(c.status)
		reply.Is("error", c.code, "requestId", reply.Header.Get("X-Request-Id"))
		if !strings.Contains(reply.Text("details"), c.detail) || reply.Text("message") == "" {
			t.Errorf("%s: got %s, want %q in its details", c.path, reply, c.detail)
		}
	}
	s.Get("/v1/cer/public").Want(http.StatusBadRequest).Is("error", "VALIDATION_ERROR")
	for _, path := range []string{"/api/attest", "/api/stamp", certify, "/v1/cer/ai/create", "/v1/project-bundle/register"} {
		s.With("").Post(path, record).Want(http.StatusUnauthorized).Is("error", "UNAUTHORIZED")
		viewer.Post(path, record).Want(http.StatusForbidden).Is("error", "FORBIDDEN")
	}
	s.Get("/v1/log").Is("size", size)
}

func TestVerifyNamesEachCheck(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	certified := s.Post("/v1/cer/ai/certify", `{"model":"m","input":"ask","output":"approve"}`)
	record, hash := certified.Text("cer"), certified.Text("certificateHash")
	signed := with(record, "meta", `{"attestation":{"receipt":`+certified.Text("receipt")+`,"signature":"`+certified.Text("signature")+`"}}`)
	for _, c := range []struct{ bundle, code, checks string }{
		{record, "OK", "pass pass pass pass skipped"},
		{signed, "OK", "pass pass pass pass pass"},
		{strings.Replace(signed, `"tenant":"default"`, `"tenant":"other"`, 1), "ATTESTATION_INVALID_SIGNATURE", "pass pass pass pass fail"},
		{strings.Replace(record, "approve", "deny", 1), "OUTPUT_HASH_MISMATCH", "pass fail pass fail skipped"},
		{strings.Replace(record, `"model":"m"`, `"model":"n"`, 1), "CERTIFICATE_HASH_MISMATCH", "pass fail pass pass skipped"},
		{create(s, `{"model":"m","inputHash":"`+hash+`","output":"b"}`), "OK", "pass pass skipped pass skipped"},
		{create(s, `{"model":"m","input":"a","output":"b","protocolVersion":"1.3.1"}`), "OK", "pass pass skipped skipped skipped"},
		{`{}`, "SCHEMA_ERROR", "fail skipped skipped skipped skipped"},
	} {
		status := map[bool]string{true: "verified", false: "failed"}[c.code == "OK"]
		reply := s.With("").Post("/v1/cer/verify", `{"bundle":`+c.bundle+`}`).Want(http.StatusOK)
		reply.Is("reasonCode", c.code, "status", status, "classification", strings.ToUpper(status))
		for i, name := range []string{"structure", "certificateHash", "inputHash", "outputHash", "signature"} {
			reply.Is("checks/"+name, strings.Fields(c.checks)[i])
		}
		if declared := strings.Contains(c.bundle, reply.Text("computedCertificateHash")); declared != (reply.Text("checks/certificateHash") == "pass") {
			t.Errorf("the computed hash is wrong in %s", reply)
		}
	}
}

func TestARegisteredProjectVerifiesWithItsNodeReceipt(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	s.Post("/v1/workflows", `{"id":"w"}`).Want(http.StatusCreated)
	s.Post("/v1/workflows/w/steps", `[{"name":"plan","output":"a"},{"name":"act","output":"approve"}]`).Want(http.StatusCreated)
	finalized := s.Post("/v1/workflows/w/finalize", "")
	bundle, other := finalized.Text("projectBundle"), s.Tenant("other")

	reply := other.Post("/v1/project-bundle/register", bundle).Want(http.StatusOK)
	reply.Is("ok", "true", "projectHash", finalized.Text("projectHash"), "registrationId", reply.Text("nodeReceipt/attestationId"),
		"registeredAt", reply.Text("nodeReceipt/attestedAt"), "receipt/sig", reply.Text("nodeReceipt/signature"), "receipt/alg", "Ed25519")
	other.Post("/v1/project-bundle/register", bundle).Want(http.StatusOK).Is("", reply.Text(""))

	signed := `{"bundle":` + with(bundle, "nodeReceipt", reply.Text("nodeReceipt")) + `}`
	s.With("").Post("/v1/project-bundle/verify", signed).Is("code", "OK", "assurance", "signed", "signer/tenant", "other")
	s.With("").Post("/v1/project-bundle/verify", strings.Replace(signed, "approve", "deny", 1)).Is("ok", "false", "steps/0/ok", "true", "steps/1/ok", "false")
}
