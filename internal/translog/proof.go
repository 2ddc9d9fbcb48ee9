package translog

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/tlog"
)

const proofHeader = "c2sp.org/tlog-proof@v1\nindex "

// A Proof is a C2SP tlog-proof: the path from one leaf to a checkpoint.
type Proof struct {
	Index      int64
	Path       tlog.RecordProof
	Checkpoint []byte
}

func (p Proof) String() string {
	b := make([]byte, 0, 64+45*len(p.Path)+len(p.Checkpoint))
	b = append(strconv.AppendInt(append(b, proofHeader...), p.Index, 10), '\n')
	for _, h := range p.Path {
		b = append(base64.StdEncoding.AppendEncode(b, h[:]), '\n')
	}
	return string(append(append(b, '\n'), p.Checkpoint...))
}

// ParseProof reverses String, and takes no other spelling of the same proof.
func ParseProof(text string) (Proof, error) {
	malformed := errors.New("it is not a well-formed tlog-proof")
	head, checkpoint, _ := strings.Cut(strings.TrimPrefix(text, proofHeader), "\n\n")
	lines := strings.SplitN(head, "\n", 1+64)
	index, err := strconv.ParseInt(lines[0], 10, 64)
	if err != nil || index < 0 {
		return Proof{}, malformed
	}
	p := Proof{Index: index, Checkpoint: []byte(checkpoint)}
	for _, line := range lines[1:] {
		h, err := tlog.ParseHash(line)
		if err != nil {
			return Proof{}, malformed
		}
		p.Path = append(p.Path, h)
	}
	if p.String() != text {
		return Proof{}, malformed
	}
	return p, nil
}

// Check requires that the path leads from receipt to the root of c.
func (p Proof) Check(c Checkpoint, receipt []byte) error {
	if !bytes.Equal(p.Checkpoint, c.Note) || tlog.CheckRecord(p.Path, c.N, c.Hash, p.Index, LeafHash(receipt)) != nil {
		return fmt.Errorf("the receipt is not entry %d of the log under its checkpoint", p.Index)
	}
	return nil
}
