package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

func TestFindDownloadAndVerify(t *testing.T) {
	t.Parallel()
	b := open(t)
	b.visit("/console/records")
	b.signIn("not a key")
	b.shows("[role=alert]", "unknown, expired or revoked")
	b.signIn(b.server.Secret)
	b.shows("h1", "Records")
	if cookies := run(b, chromedp.Evaluate[string](`document.cookie`)); cookies != "" {
		t.Errorf("a script can read the cookies %q", cookies)
	}

	b.do(chromedp.SendKeys(chromedp.CSS("[name=appId]"), "demo-claims"), chromedp.SetValue(chromedp.CSS("[name=kind]"), "tool"))
	b.follow("Filter")
	if at, want := run(b, chromedp.Location()), b.server.URL+"/console/records?appId=demo-claims&kind=tool"; at != want || b.count("tbody tr") != 2 {
		t.Fatalf("the filter gave %d rows at %s, want 2 at %s", b.count("tbody tr"), at, want)
	}
	pack := b.download("Evidence pack")

	b.follow("get_policy")
	b.shows("main", "escape of water")
	b.follow("Water damage claim CL-20417")
	b.shows(".verdict.good", "Verified: signed and logged", "demo-agent")
	if verified := b.count(".steps .badge.good"); verified != 7 {
		t.Errorf("%d steps are verified, want 7", verified)
	}
	b.inspect("project")
	project := b.download("Download with proof")
	b.follow("Sign out")
	b.visit("/console/")
	b.shows("h1", "Sign in")

	b.upload(project)
	b.shows(".verdict.good", "Verified: signed and logged", "project of 7 steps")
	b.inspect("verify-signed")

	data, err := os.ReadFile(project)
	b.must(err)
	b.uploadText(strings.Replace(string(data), `"pay":4600`, `"pay":9600`, 1))
	b.shows(".verdict.bad", "Verification failed")
	b.shows(".findings", "Recommend a settlement", "/embeddedBundles/settle/snapshot/output", "Expected", "Observed")
	b.inspect("verify-edited")

	hash := b.server.Get("/v1/workflows/demo-claim").Text("projectHash")
	b.uploadText(b.server.Get("/v1/projects/" + hash + "?format=bundle").String())
	b.shows(".verdict.caution", "Unsigned", "anyone could have made it")
	if passes := b.count(".good"); passes > 0 {
		t.Errorf("%d things on the page of an unsigned file look like a pass", passes)
	}
	b.inspect("verify-unsigned")

	b.uploadText(string(data[:len(data)/2]))
	b.shows(".verdict.neutral", "Unreadable", "cut short")
	b.inspect("verify-unreadable")

	b.upload(pack)
	b.shows(".verdict.good", "Verified", "pack of 2 entries", "not complete")
	b.inspect("verify-pack")
}

func TestDropAndPaste(t *testing.T) {
	t.Parallel()
	b := open(t)
	sealed := strconv.Quote(b.server.Post("/v1/cers", `{"model":"m","input":"a","output":"b"}`).String())
	for _, script := range []string{
		`data.items.add(new File([` + sealed + `], "record.json")); document.body.dispatchEvent(new DragEvent("drop", {dataTransfer: data, bubbles: true}))`,
		`data.setData("text", ` + sealed + `); document.body.dispatchEvent(new ClipboardEvent("paste", {clipboardData: data, bubbles: true}))`,
	} {
		b.visit("/verify")
		b.load(chromedp.Evaluate[chromedp.Void](`{const data = new DataTransfer(); ` + script + `}`))
		b.shows(".verdict.good", "Verified: signed")
	}
}

func TestApproveWithoutScripts(t *testing.T) {
	t.Parallel()
	b := open(t)
	_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	b.must(err)
	id := b.server.Get("/v1/actions?state=pending").Text("items/0/id")
	b.visit("/")
	b.signIn(b.server.Key("purchasing-lead", "approver").Secret)
	b.follow("Open the inbox")
	b.follow("Release purchase order PO-7731")
	b.shows(".changes", "line › quantity", "8000", "12000")
	b.inspect("action")
	b.do(chromedp.SendKeys(chromedp.CSS("[name=comment]"), "Within budget."))
	b.follow("Approve")
	b.shows("#state", "Approved")
	b.shows(".timeline", "purchasing-lead", "Within budget.")
	b.server.Get("/v1/actions/"+id).Is("state", "approved", "approvals/0/principal", "purchasing-lead", "approvals/0/comment", "Within budget.")
	b.follow("Actions")
	b.shows("main", "Nothing is waiting")
}

func TestThousandSteps(t *testing.T) {
	t.Parallel()
	b := open(t)
	steps := []string{`{"stepId":"0","name":"Plan","output":"x"}`}
	for i := 1; i < 1000; i++ {
		steps = append(steps, fmt.Sprintf(`{"stepId":"%d","name":"Check item %[1]d","output":"x","parentStepIds":["%d"]}`, i, max(0, i-3)))
	}
	b.server.Post("/v1/workflows", `{"id":"big","projectTitle":"Stock count"}`).Want(http.StatusCreated)
	b.server.Post("/v1/workflows/big/steps", "["+strings.Join(steps, ",")+"]", "Prefer: return=minimal").Want(http.StatusCreated)
	b.visit("/console/projects/" + b.server.Post("/v1/workflows/big/finalize", "", "Prefer: return=minimal").Text("projectHash"))
	b.signIn(b.server.Secret)
	b.follow("801–1,000")
	b.shows("#step-1000", "Check item 999", "after 997", "Verified")
	b.inspect("thousand-steps")
	b.follow("798") // a parent on the page before
	b.shows(":target", "Check item 797")
}
