package verify

import (
	"fmt"
	"strings"

	"certd/internal/cer"
	"certd/internal/prose"
)

// summary puts the verdict into one sentence. It names the signer, because a
// signature means little until one reads who asked for it, and when.
func (c *check) summary() string {
	v := c.verdict
	if !v.OK {
		if more := len(v.Findings) - 1; more > 0 {
			return fmt.Sprintf("Verification failed: %s (and %d more).", v.Findings[0].Message, more)
		}
		return "Verification failed: " + v.Findings[0].Message + "."
	}

	what := "record"
	if c.project {
		what = "project of " + prose.Count(len(v.Steps), "step")
		if erased := v.ErasedSteps(); erased > 0 {
			what += fmt.Sprintf(", %d of them erased,", erased)
		}
	} else if v.ContentMode != cer.Full {
		what = string(v.ContentMode) + " record"
	}
	if v.Signer == nil {
		return "This " + what + " matches its own hashes, but no signature was checked, so anyone could have made it."
	}

	var s strings.Builder
	s.WriteString("This " + what + " is unchanged since node " + v.Signer.NodeID + " signed it")
	for _, part := range [...][2]string{
		{" as its own event ", v.Signer.Event}, {" for ", v.Signer.Principal}, {" of tenant ", v.Signer.Tenant}, {" at ", v.Signer.AttestedAt},
	} {
		if part[1] != "" {
			s.WriteString(part[0] + part[1])
		}
	}
	if v.Log != nil {
		fmt.Fprintf(&s, ", and it is entry %d of the log", v.Log.Index)
		if len(v.Log.Witnesses) > 0 {
			s.WriteString(", as witnessed by " + strings.Join(v.Log.Witnesses, " and "))
		}
	}
	if n := c.unprotectedInside(); n > 0 {
		s.WriteString("; that leaves out " + prose.Count(n, "unprotected part") + " of it")
	}
	return prose.Whole(s.String()) + "."
}

// unprotectedInside counts the unprotected pointers that reach into the artifact.
func (c *check) unprotectedInside() int {
	n := 0
	for _, pointer := range c.verdict.Unprotected {
		if pointer == "" || pointer == c.at || strings.HasPrefix(pointer, c.at+"/") {
			n++
		}
	}
	return n
}
