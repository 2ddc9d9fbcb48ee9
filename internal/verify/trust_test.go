package verify_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"certd/internal/attest"
	"certd/internal/cer"
	"certd/internal/verify"
)

func with(v verify.Verifier, change func(*verify.Verifier)) verify.Verifier {
	change(&v)
	return v
}

func TestLevelsTenantAndRequire(t *testing.T) {
	t.Parallel()
	n, a, b := newNode("node"), record("a"), record("b")
	witness, witnesses := newWitness(1)
	stranger, _ := newWitness(2)
	v := with(n.verifier(), func(v *verify.Verifier) { v.Witnesses, v.Checkpoints = witnesses, new(verify.CheckpointCache) })
	require := func(level verify.Assurance) verify.Verifier {
		return with(v, func(v *verify.Verifier) { v.Require = level })
	}
	tenant := func(name string) verify.Verifier { return with(v, func(v *verify.Verifier) { v.Tenant = name }) }
	logged, _ := n.prove(n.receipt(a))
	witnessed, _ := n.prove(n.receipt(a), witness)
	byStranger, _ := n.prove(n.receipt(a), stranger)
	otherTenant, _ := node{n.Keyring, "other"}.prove(n.receipt(a))
	impostor := newNode("node")
	forged, _ := impostor.prove(n.receipt(a))
	run(t, []row{
		{"no receipt", v, object(cerOf(a)), "integrity /cer/meta"},
		{"signed", require(verify.Signed), n.pack(a, `"logIndex":1`), "signed /cer/meta /logIndex"},
		{"logged", require(verify.Signed), n.pack(a, logged), "logged /cer/meta"},
		{"witnessed", require(verify.Witnessed), n.pack(a, witnessed), "witnessed /cer/meta"},
		{"an untrusted witness", v, n.pack(a, byStranger), "logged /cer/meta"},
		{"hashes only", verify.Verifier{HashesOnly: true}, n.pack(a, logged), "integrity /cer/meta /logIndex /proof /receipt /signature"},
		{"no keys", verify.Verifier{}, n.pack(a, logged), "ATTESTATION_KEY_NOT_FOUND"},
		{"resealed without a receipt", require(verify.Signed), object(cerOf(b)), "ASSURANCE_TOO_LOW"},
		{"not logged", require(verify.Logged), n.pack(a), "ASSURANCE_TOO_LOW"},
		{"not witnessed", require(verify.Witnessed), n.pack(a, byStranger), "ASSURANCE_TOO_LOW"},
		{"the right tenant", tenant("acme"), n.pack(a), "signed /cer/meta"},
		{"another tenant", tenant("other"), n.pack(a), "WRONG_TENANT"},
		{"no tenant", tenant("acme"), string(a.JSON), "WRONG_TENANT"},
		{"a new key under our id, offered in the file", v, impostor.pack(b, `"keys":`+string(impostor.Document())), "ATTESTATION_INVALID_SIGNATURE"},
		{"another record's receipt and proof", v, object(cerOf(b), n.receipt(a).String(), witnessed), "RECEIPT_HASH_MISMATCH"},
		{"another record's proof", v, n.pack(b, witnessed), "LOG_PROOF_INVALID"},
		{"a project's receipt", v, object(cerOf(a), n.sign(a.Hash, "", "").String()), "RECEIPT_HASH_MISMATCH"},
		{"another tenant's log", v, n.pack(a, otherTenant), "LOG_PROOF_INVALID"},
		{"another key's log", v, n.pack(a, forged), "LOG_PROOF_INVALID"},
		{"a proof without a receipt", v, object(cerOf(a), logged), "ATTESTATION_MISSING"},
	})
	const want = "This record is unchanged since node node signed it for ci of tenant acme at " + when +
		", and it is entry 1 of the log, as witnessed by w.example; that leaves out 1 unprotected part of it."
	if got := judge(t, v, n.pack(a, witnessed, `"note":1`)).Summary; got != want {
		t.Errorf("summary = %q", got)
	}
}

func TestRevokedKeysAndTimeStamps(t *testing.T) {
	t.Parallel()
	n, r := newNode("node"), record("a")
	witness, witnesses := newWitness(1)
	roots, stamp := newAuthority()
	_, strangerStamp := newAuthority()
	logged, body := n.prove(n.receipt(r))
	witnessed, _ := n.prove(n.receipt(r), witness)
	files := struct{ logged, witnessed, stamped, misstamped, strangerStamped, enveloped string }{
		n.pack(r, logged), n.pack(r, witnessed), n.pack(r, logged, stamp(body)), n.pack(r, logged, stamp("other")),
		n.pack(r, logged, strangerStamp(body)), n.pack(r, witnessed, n.envelope(r, true))}
	trusting := func() verify.Verifier {
		return verify.Verifier{Trust: verify.Trust{Keys: n.Trusted(), Witnesses: witnesses, TSARoots: roots}}
	}
	must(0, n.Activate(n.Add(time.Now())))
	rotated := trusting()
	must(0, n.Revoke("k1", time.Now().Add(time.Hour)))
	later := trusting()
	must(0, n.Revoke("k1", time.Now().Add(-time.Hour)))
	earlier, undated := trusting(), trusting()
	key := undated.Keys["node"].Keys["k1"]
	key.RevokedAt = time.Time{}
	undated.Keys["node"].Keys["k1"] = key
	run(t, []row{
		{"rotated", rotated, files.logged, "logged /cer/meta"},
		{"a stamp is no witness", rotated, files.stamped, "logged /cer/meta"},
		{"a stamp of something else", rotated, files.misstamped, "logged /cer/meta /proofTimestamp"},
		{"witnessed in time", later, files.witnessed, "witnessed /cer/meta"},
		{"stamped in time", later, files.stamped, "logged /cer/meta"},
		{"the envelope was never witnessed", later, files.enveloped, "witnessed /cer/meta /verificationEnvelope /verificationEnvelopeSignature"},
		{"only the node's own word", later, files.logged, "KEY_REVOKED"},
		{"an untrusted authority", later, files.strangerStamped, "KEY_REVOKED"},
		{"witnessed too late", earlier, files.witnessed, "KEY_REVOKED"},
		{"stamped too late", earlier, files.stamped, "KEY_REVOKED"},
		{"revoked without a time", undated, files.witnessed, "KEY_REVOKED"},
	})
	if judge(t, rotated, files.stamped).TimestampedAt == "" || judge(t, rotated, files.strangerStamped).TimestampedAt != "" {
		t.Error("timestampedAt must come with a trusted stamp, and only then")
	}
}

func TestInnerReceiptsAndEnvelopes(t *testing.T) {
	t.Parallel()
	n, r := newNode("node"), record("a")
	v := n.verifier()
	carrying := func(inner receipt) cer.Record {
		return record("a", withMeta(`{"attestation":`+object(inner.String())+`}`))
	}
	ours, foreign, forged := carrying(n.receipt(r)), carrying(newNode("other").receipt(r)), carrying(newNode("node").receipt(r))
	bare := func(r cer.Record) string { text, _ := bundle(r); return text }
	run(t, []row{
		{"its own receipt", v, string(ours.JSON), "signed"},
		{"an unknown node alone", v, string(foreign.JSON), "ATTESTATION_KEY_NOT_FOUND"},
		{"an unknown node under ours", v, n.pack(foreign), "signed /cer/meta"},
		{"forged under ours", v, n.pack(forged), "ATTESTATION_INVALID_SIGNATURE"},
		{"misplaced under ours", v, n.pack(carrying(n.receipt(record("b")))), "RECEIPT_HASH_MISMATCH"},
		{"a step does not sign its project", v, bare(ours), "integrity /finalOutputSummary"},
		{"an unknown node in a bare project", v, bare(foreign), "ATTESTATION_KEY_NOT_FOUND"},
		{"an unknown node in our project", v, n.packProject([]cer.Record{foreign}),
			"signed /projectBundle/finalOutputSummary /projectBundle/embeddedBundles/s0/meta"},
		{"envelope", v, n.pack(r, n.envelope(r, false)), "signed /cer/meta /verificationEnvelope/envelopeType"},
		{"older envelope", v, n.pack(r, n.envelope(r, true)), "signed"},
		{"older envelope, meta edited", v, n.pack(record("a", withMeta(`{}`)), n.envelope(r, true)), "ATTESTATION_INVALID_SIGNATURE"},
		{"another record's envelope", v, n.pack(r, n.envelope(record("b"), false)), "ATTESTATION_INVALID_SIGNATURE"},
		{"an envelope alone", v, object(cerOf(r), n.envelope(r, false)), "ATTESTATION_MISSING"},
		{"half an envelope", v, n.pack(r, `"verificationEnvelope":{}`), "ATTESTATION_MISSING"},
	})
	if got := judge(t, v, n.packProject([]cer.Record{forged})); got.Code != verify.InvalidSignature || got.Checks.NodeSignature != verify.Fail {
		t.Errorf("a forged step gives %s and %+v", got.Code, got.Checks)
	}
	if !v.Admit(parse(string(foreign.JSON)), false).OK || v.Admit(parse(string(forged.JSON)), false).OK {
		t.Error("Admit must agree with the verdict on the package")
	}
	if payload := attest.EnvelopePayload(parse(object(n.envelope(r, false))).Get("verificationEnvelope").Get("attestation"),
		parse(string(r.JSON))); !strings.Contains(n.envelope(r, false), attest.Encode(n.Sign(payload))) {
		t.Errorf("we would sign %s", payload)
	}
}

func TestErasures(t *testing.T) {
	t.Parallel()
	n, other := newNode("node"), newNode("other")
	v := n.verifier()
	must(0, v.Keys.Add(other.Document()))
	a, b, c := record("a"), record("b", func(d *cer.Draft) { d.Meta = cer.Data{} }), record("c")
	a.JSON, c.JSON = nil, nil
	file := func(erasures ...string) string {
		return n.packProject([]cer.Record{a, b, c}, `"erasures":[`+strings.Join(erasures, ",")+`]`)
	}
	unsigned, _ := bundle(a, b, c)
	good := n.erasure("erasure", a, c)
	const passed, failed = "signed /projectBundle/finalOutputSummary", "STEP_REGISTRY_MISMATCH"
	run(t, []row{
		{"one erasure", v, file(good), passed},
		{"two, and one that counts for nothing", v, file(n.erasure("erasure", a), n.erasure("", b), n.erasure("erasure", c)), passed + " /erasures/1"},
		{"one step unaccounted for", v, file(n.erasure("erasure", a)), failed},
		{"sealed by a caller", v, file(n.erasure("", a, c)), failed},
		{"another event", v, file(n.erasure("approval", a, c)), failed},
		{"another tenant", v, file(node{n.Keyring, "other"}.erasure("erasure", a, c)), failed},
		{"another trusted node", v, file(other.erasure("erasure", a, c)), failed},
		{"forged", v, file(newNode("node").erasure("erasure", a, c)), failed},
		{"its list edited", v, file(strings.Replace(n.erasure("erasure", a, b), b.Hash.String(), c.Hash.String(), 1)), failed},
		{"an unsigned project", v, object(`"projectBundle":`+unsigned, `"erasures":[`+good+`]`), failed},
	})
	got := judge(t, v, file(good))
	if s := got.Steps; !s[0].Erased || s[0].ErasedAt != when || s[0].Detailed != nil || s[1].Erased || !strings.Contains(got.Summary, "3 steps, 2 of them erased") {
		t.Errorf("%s %+v", got.Summary, s)
	}
}

func TestOpenings(t *testing.T) {
	t.Parallel()
	n := newNode("node")
	r := record("a", func(d *cer.Draft) { d.ProtocolVersion, d.Meta = cer.Protocol131, cer.Data{} })
	file := func(value string) string {
		return n.pack(r, fmt.Sprintf(`"openings":{"input":{"salt":%q%s},"output":{"salt":%q}}`, r.Openings.Input, value, r.Openings.Output))
	}
	v := n.verifier()
	given := func(text string) verify.Verifier { return with(v, func(v *verify.Verifier) { v.Input = parse(text) }) }
	run(t, []row{
		{"closed", v, file(""), "signed /openings"},
		{"opened in the file", v, file(`,"value":"é😀"`), "signed /openings/output"},
		{"opened by the caller", given(`"é😀"`), file(""), "signed /openings/output"},
		{"wrong in the file", v, file(`,"value":"x"`), "INPUT_HASH_MISMATCH"},
		{"wrong in the file alone", given(`"é😀"`), file(`,"value":"x"`), "INPUT_HASH_MISMATCH"},
		{"wrong from the caller", given(`"x"`), file(`,"value":"é😀"`), "INPUT_HASH_MISMATCH"},
		{"no salt", given(`"é😀"`), n.pack(r), "INPUT_HASH_MISMATCH"},
		{"a project cannot be opened", given(`"x"`), n.packProject([]cer.Record{r}), "SCHEMA_ERROR"},
	})
	opened := file(`,"value":"é😀"`)
	if got := judge(t, v, opened); fmt.Sprint(got.Disclosed) != "[input]" || got.ContentMode != cer.Confidential {
		t.Errorf("disclosed %v of a %s record", got.Disclosed, got.ContentMode)
	}
	if got := judge(t, v, strings.Replace(opened, `"model":"m"`, `"model":"x"`, 1)); got.Disclosed != nil {
		t.Errorf("disclosed %v of an edited record", got.Disclosed)
	}
}

func TestAIEF(t *testing.T) {
	t.Parallel()
	n := newNode("node")
	file := n.pack(record("a"))
	edit := func(from, to string) string { return strings.Replace(file, from, to, 1) }
	orphan := record("a", func(d *cer.Draft) { d.WorkflowID, d.PrevStepHash = "wf", record("b").Hash.String() })
	for _, c := range []struct{ file, reason, checks string }{
		{file, "", "true true true true"},
		{edit(`"allow":true`, `"allow":false`), "integrityProofMismatch", "true false true true"},
		{edit(`"version":"0.1"`, `"version":"9"`), "unsupportedSchema", "false false false false"},
		{edit(`"model":"m",`, ""), "protectedFieldMissing", "true false false true"},
		{edit(`"model":"m"`, `"model":"m","model":"x"`), "malformedArtifact", "false false false false"},
		{edit(`"principal":"ci"`, `"principal":"x"`), "signatureInvalid", "true true true true"},
		{edit(`"nodeId":"node"`, `"nodeId":"x"`), "verificationMaterialUnavailable", "true true true true"},
		{edit(`"signature"`, `"x"`), "incompleteArtifact", "true true true true"},
		{n.packProject([]cer.Record{orphan}), "chainBreakDetected", "true false true false"},
	} {
		want, checks := `{"result":"FAIL","reason":"`+c.reason+`"`, strings.Fields(c.checks)
		if c.reason == "" {
			want = `{"result":"PASS","reason":null`
		}
		want += fmt.Sprintf(`,"checks":{"schemaSupported":%s,"integrityValid":%s,"protectedSetValid":%s,"chainValid":%s}}`, checks[0], checks[1], checks[2], checks[3])
		if got := must(json.Marshal(judge(t, n.verifier(), c.file).AIEF())); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
