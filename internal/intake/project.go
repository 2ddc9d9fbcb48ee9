package intake

import (
	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/refusal"
)

// A Project is a request to register a bundle that was made elsewhere or, if
// TraceID is set, to bundle the records of a trace.
type Project struct {
	Bundle canon.Value
	At     string

	TraceID, Title string
}

// Project reads a bundle, bare or as {projectBundle} or {bundle}, or {traceId, projectTitle}.
func (l Limits) Project(data []byte) (Project, error) {
	body, err := l.Read(data)
	if err != nil {
		return Project{}, err
	}
	root := body.Root()
	if root.Has("bundleType") || root.Has("stepRegistry") {
		return body.bundle(root.value, ""), body.Err()
	}
	for _, name := range [...]string{"projectBundle", "bundle"} {
		if root.Has(name) {
			p := body.bundle(root.Typed(name, canon.Object), "/"+name)
			return p, root.Close()
		}
	}
	root.RequireSealable()
	p := Project{TraceID: root.Name("traceId"), Title: root.Name("projectTitle")}
	if !root.Has("traceId") {
		body.refuse(refusal.Invalid.New("must be a project bundle, or {traceId, projectTitle}").At(""))
	}
	return p, root.Close()
}

func (b *Body) bundle(bundle cer.Data, at string) Project {
	if flaw := b.doc.Strict(); flaw != nil {
		b.refuse(refusal.Unhashable.New("%s", flaw.Reason).At(flaw.Pointer))
		return Project{}
	}
	const recordDepth = 2
	b.requireDepth(bundle.Value, at, b.VerifyDepth+recordDepth)
	b.requireNames(bundle.Value, at, "projectBundleId", "projectTitle", "appName")
	for tagAt, tag := range b.items(cer.Data{Value: bundle.Get("tags")}, at+"/tags") {
		if fault := b.CheckName(tag.Text()); fault != "" {
			b.refuse(refusal.Invalid.New("%s", fault).At(tagAt))
		}
	}
	for entryAt, entry := range b.items(cer.Data{Value: bundle.Get("stepRegistry")}, at+"/stepRegistry") {
		b.requireNames(entry.Value, entryAt, "stepId")
	}
	for id, record := range bundle.Get("embeddedBundles").Members() {
		if b.refused != nil {
			break
		}
		b.ready(cer.Data{Value: record}, canon.Pointer(at+"/embeddedBundles", id.String()))
	}
	return Project{Bundle: bundle.Value, At: at}
}
