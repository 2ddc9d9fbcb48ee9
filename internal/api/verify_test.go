package api_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"mime/multipart"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"certd/internal/attest"
	"certd/internal/node"
	"certd/internal/nodetest"
)

// inUTF16 writes text as PowerShell does.
func inUTF16(text string) string {
	data, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\uFEFF"+text)))
	return string(data)
}

func asForm(field string, files ...string) (body, header string) {
	var b bytes.Buffer
	w := multipart.NewWriter(&b)
	for _, file := range files {
		part, _ := w.CreateFormFile(field, "evidence.json") // a buffer cannot fail
		_, _ = part.Write([]byte(file))
	}
	_ = w.Close()
	return b.String(), "Content-Type: " + w.FormDataContentType()
}

func decoded(text string) map[string]any {
	var value map[string]any
	_ = json.Unmarshal([]byte(text), &value) // a reply that has been validated
	return value
}

func encoded(value any) string {
	data, _ := json.MarshalIndent(value, "", "\t")
	return string(data)
}

func TestVerifyTakesEveryFormOfAFile(t *testing.T) {
	s := serve(t)
	file := s.Post("/v1/cers", execution(`"prompt":"café <`+strings.Repeat("字", 2000)+`>"`)).Want(201).String()
	keyless := s.With("")
	c, form := unchecked(keyless), func(field string, files ...string) *nodetest.Reply {
		body, header := asForm(field, files...)
		return keyless.Post("/verify", body, header)
	}
	for _, verdict := range []*nodetest.Reply{
		keyless.Post("/verify", file),
		keyless.Post("/verify", strings.NewReplacer("\n", "\r\n", "é", `\u00E9`).Replace(encoded(decoded(file)))),
		c.Post("/verify", "\uFEFF"+file), c.Post("/verify", inUTF16(file)), c.Post("/verify", gzipText(file), "Content-Encoding: gzip"),
		form("file", file), form("file", inUTF16(file)),
	} {
		verdict.Want(200).Is("code", "OK", "assurance", "signed", "signer/principal", "admin", "unprotected", `["/logIndex"]`)
	}
	for _, unreadable := range []string{"", file[:len(file)/2], "<!DOCTYPE html><title>502</title>", inUTF16(file)[:99]} {
		keyless.Post("/verify", unreadable).Want(400, "INVALID_JSON")
		form("file", unreadable).Want(400, "INVALID_JSON")
	}
	form("upload", file).Want(400, "UNKNOWN_MEMBER")
	form("file", file, file).Want(400)
	form("file", slices.Repeat([]string{""}, 5000)...).Want(400, "BAD_REQUEST")
	s.Get("/v1/log").Is("size", "1")
}

func TestVerifyHoldsAFileToWhatIsRequired(t *testing.T) {
	s := serve(t)
	a, b := s.Post("/v1/cers", withID("a")).Want(201), s.Post("/v1/cers", withID("b")).Want(201)
	proven := func(r *nodetest.Reply) string {
		return s.Get("/v1/cers/" + r.Text("certificateHash") + "?proof=true").String()
	}
	mixed := func(members ...string) string {
		file, other := decoded(proven(a)), decoded(proven(b))
		for _, name := range members {
			file[name] = other[name]
		}
		return encoded(file)
	}
	// A node with our name and its own key signs an edited record, and offers that key in the file.
	impostor := nodetest.Start(t)
	forged := decoded(impostor.Post("/v1/cers", withID("a", `"prompt":"edited"`)).String())
	forged["receipt"].(map[string]any)["attestorKeyId"] = a.Text("receipt/attestorKeyId")
	compact, _ := json.Marshal(forged["receipt"])
	forged["signature"], forged["keys"] = attest.Encode(impostor.Config.Store.Keyring.Sign(compact)), decoded(string(impostor.Notary.KeyDocument()))

	for _, c := range []struct{ query, file, code, assurance string }{
		{"", encoded(forged["cer"]), "OK", "integrity"},
		{"?require=signed", encoded(forged["cer"]), "ASSURANCE_TOO_LOW", "none"},
		{"", encoded(forged), "ATTESTATION_INVALID_SIGNATURE", "none"},
		{"?require=logged", a.String(), "ASSURANCE_TOO_LOW", "none"},
		{"?require=logged&tenant=default", proven(a), "OK", "logged"},
		{"?require=witnessed", proven(a), "ASSURANCE_TOO_LOW", "none"},
		{"?tenant=other", a.String(), "WRONG_TENANT", "none"},
		{"", mixed("receipt", "signature", "proof"), "RECEIPT_HASH_MISMATCH", "none"},
		{"", mixed("proof"), "LOG_PROOF_INVALID", "none"},
	} {
		s.Post("/verify"+c.query, c.file).Want(200).Is("code", c.code, "assurance", c.assurance)
	}
	s.Post("/verify?format=aief", a.String()).Want(200).Is("result", "PASS", "reason", "null")
	s.Post("/verify?format=aief", strings.Replace(a.String(), `"out"`, `"OUT"`, 1)).Want(200).Is("result", "FAIL", "reason", "integrityProofMismatch")
	s.Post("/verify?require=more", a.String()).Want(400)
}

// eachEdit changes each leaf below an object in turn, and adds a member to each object.
func eachEdit(object map[string]any, at string, try func(pointer string)) {
	object["approvedBy"] = "me"
	try(at + "/approvedBy")
	delete(object, "approvedBy")
	var edit func(value any, at string, set func(any))
	edit = func(value any, at string, set func(any)) {
		switch v := value.(type) {
		case map[string]any:
			eachEdit(v, at, try)
		case []any:
			for i := range v {
				edit(v[i], fmt.Sprint(at, "/", i), func(x any) { v[i] = x })
			}
		default:
			set(fmt.Sprint(v, "1"))
			try(at)
			set(v)
		}
	}
	for name, value := range decoded(encoded(object)) {
		object[name] = value
		edit(value, at+"/"+name, func(x any) { object[name] = x })
	}
}

func TestEveryEditFailsOrIsUnprotected(t *testing.T) {
	s := serve(t)
	record := s.Post("/v1/cers", execution(`"meta":{"a":1},"signals":[{"type":"t","source":"s"}]`)).Text("certificateHash")
	project := finished(s.Client, `{"tags":["t"],"finalOutputSummary":"f"}`).Text("projectHash")
	edits := 0
	for _, path := range []string{"/v1/cers/" + record, "/v1/projects/" + project} {
		file := decoded(s.Get(path + "?proof=true").Want(200).String())
		eachEdit(file, "", func(pointer string) {
			edits++
			verdict := s.Post("/verify", encoded(file)).Want(200)
			if verdict.Text("ok") == "true" && !slices.ContainsFunc(verdict.Value("unprotected").Texts(), func(listed string) bool {
				return strings.HasPrefix(pointer+"/", listed+"/")
			}) {
				t.Errorf("an edit at %s went unnoticed", pointer)
			}
		})
	}
	if edits < 100 {
		t.Errorf("only %d edits were tried", edits)
	}
}

func TestReceiptOutlivesARotation(t *testing.T) {
	s := serve(t)
	old := s.Post("/v1/cers", withID("a")).Want(201)
	s.Stop()
	restarted := replicaOf(s, func(c *node.Config) {
		if err := c.Store.Keyring.Activate(c.Store.Keyring.Add(time.Now())); err != nil {
			t.Fatal(err)
		}
	})
	fresh := restarted.Post("/v1/cers", withID("b")).Want(201)
	wantSigned(restarted.Client, old)
	wantSigned(restarted.Client, fresh)
	restarted.Get("/.well-known/nexart-node.json").Want(200).Is("keys/0/kid", old.Text("receipt/attestorKeyId"), "keys/0/status", "deprecated",
		"keys/1/kid", fresh.Text("receipt/attestorKeyId"), "keys/1/status", "active")
}

func TestAnErasureByARevokedKeyTravelsWithItsProof(t *testing.T) {
	s := serve(t)
	s.Post("/v1/workflows", `{"id":"w"}`).Want(201)
	s.Post("/v1/workflows/w/steps", "["+namedStep("a")+","+namedStep("b")+"]").Want(201)
	project := s.Post("/v1/workflows/w/finalize", "").Want(201)
	s.Post("/v1/erasures", `{"reason":"asked","hashes":["`+project.Text("projectBundle/stepRegistry/0/certificateHash")+`"]}`).Want(201)
	path := "/v1/projects/" + project.Text("projectHash") + "?proof=true"
	wantSigned(s.Client, s.Get(path).Want(200).Is("erasures/0/logIndex", "3", "erasures/0/proof", ""))
	s.Stop()
	restarted := replicaOf(s, func(c *node.Config) {
		keyring := c.Store.Keyring
		if err := errors.Join(keyring.Activate(keyring.Add(time.Now())), keyring.Revoke(project.Text("receipt/attestorKeyId"), time.Now())); err != nil {
			t.Fatal(err)
		}
	})
	if proof := restarted.Get(path).Want(200).Text("erasures/0/proof"); !strings.Contains(proof, "\nindex 3\n") {
		t.Errorf("the erasure's proof is %q", proof)
	}
}

func TestVerifyPack(t *testing.T) {
	s := serve(t)
	s.Post("/v1/cers", withID("kept")).Want(201)
	s.Post("/v1/cers", withID("gone", `"subject":"leaver"`)).Want(201)
	s.Post("/v1/erasures", `{"subject":"leaver","reason":"asked for"}`).Want(201)
	for query, complete := range map[string]string{"": "true", "?executionId=kept": "false"} {
		body, header := asForm("file", s.Get("/v1/export"+query).Want(200).String())
		s.With("").Post("/verify", body, header).Want(200).Is("ok", "true", "assurance", "logged", "complete", complete)
	}
}
