package sign

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/everyarch/everyarch/images/signature"
	"github.com/everyarch/everyarch/images/store"
)

// maxRacerLag bounds the wait for a signer that has not shown yet.
const maxRacerLag = 2 * time.Second

// Job says what to sign at one destination.
type Job struct {
	To store.Writer
	// Ref names the destination. A legacy signature covers its repository.
	Ref store.Ref
	// Subjects are the index and each of its children.
	Subjects []Subject
}

// Subject is one manifest or index to sign.
type Subject struct {
	v1.Descriptor
	// From, if set, is a store whose signatures, attestations and other referrers of this digest are copied along.
	From         store.Reader
	Attestations []Attestation
}

// Attestation is something to say about a digest. A signer says it once for each type.
type Attestation struct {
	PredicateType string
	// Predicate is a JSON object.
	Predicate []byte
}

// Plan is what a destination still lacks. Upload, Attach and Settle write it, in that order.
type Plan struct {
	signer     *Signer
	verifier   signature.Verifier
	ref        store.Ref
	repository string
	digests    []*digestPlan
	// settled is when the writes that raced with Attach should have landed.
	settled time.Time
}

type digestPlan struct {
	subject Subject
	update  *signature.Update

	mu          sync.Mutex
	needsLegacy bool
	statements  []Attestation
}

func (d *digestPlan) needsSigning() bool { return d.needsLegacy || len(d.statements) > 0 }

// Prepare finds out what is missing, and writes nothing. If anything is left to sign, it
// unlocks the signer, so that a wrong password shows here. With a nil signer, the plan only copies.
func Prepare(ctx context.Context, signer *Signer, job Job) (*Plan, error) {
	plan := &Plan{signer: signer, ref: job.Ref}
	switch job.Ref.Kind {
	case store.DockerArchive:
		return plan, nil
	case store.Registry:
		plan.repository = job.Ref.Repository
	}
	if signer != nil {
		var err error
		if plan.verifier, err = signer.verifier(ctx); err != nil {
			return nil, err
		}
	}
	for _, subject := range job.Subjects {
		if !slices.ContainsFunc(plan.digests, func(d *digestPlan) bool { return d.subject.Digest == subject.Digest }) {
			plan.digests = append(plan.digests, &digestPlan{subject: subject, update: signature.NewUpdate(subject.Descriptor, job.To)})
		}
	}
	if err := plan.each(ctx, "reading the signatures of", plan.survey); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(plan.digests, (*digestPlan).needsSigning) {
		return plan, signer.Unlock(ctx)
	}
	return plan, nil
}

// Empty reports whether the destination already has everything.
func (p *Plan) Empty() bool {
	return !slices.ContainsFunc(p.digests, func(d *digestPlan) bool { return d.needsSigning() || !d.update.Empty() })
}

// Upload signs what is missing and sends the blobs, which nothing refers to yet. It does not need the subjects at the destination.
func (p *Plan) Upload(ctx context.Context) error {
	return p.each(ctx, "signing", func(ctx context.Context, d *digestPlan) error {
		if err := p.seal(ctx, d); err != nil {
			return err
		}
		return d.update.Upload(ctx)
	})
}

// Attach writes what Upload has sent, and reads it back. The subjects must be at the destination.
func (p *Plan) Attach(ctx context.Context) error {
	began := time.Now()
	err := p.each(ctx, "signing", func(ctx context.Context, d *digestPlan) error { return d.update.Write(ctx) })
	// About half of that time lies between reading a tag and writing it, for a racing signer too.
	p.settled = time.Now().Add(min(time.Since(began)/2, maxRacerLag))
	if err == nil && slices.ContainsFunc(p.digests, func(d *digestPlan) bool { return d.update.Raced() }) {
		return p.Settle(ctx)
	}
	return err
}

// Settle restores what a parallel signer has overwritten since Attach. The later it is called, the more it sees and the less it waits.
func (p *Plan) Settle(ctx context.Context) error {
	if p.Empty() {
		return nil
	}
	updates := make([]*signature.Update, len(p.digests))
	for i, d := range p.digests {
		updates[i] = d.update
	}
	if err := signature.Settle(ctx, updates, p.settled); err != nil {
		return fmt.Errorf("confirming the signatures in %s: %w", p.ref.Repository, err)
	}
	return nil
}

func (p *Plan) each(ctx context.Context, step string, work func(context.Context, *digestPlan) error) error {
	return store.ForEach(ctx, p.digests, func(ctx context.Context, _ int, d *digestPlan) error {
		if err := work(ctx, d); err != nil {
			return fmt.Errorf("%s %s: %w", step, p.ref.At(d.subject.Digest), err)
		}
		return nil
	})
}

func (p *Plan) survey(ctx context.Context, d *digestPlan) error {
	var group errgroup.Group
	// What the source has counts too, since it is about to be copied.
	places := []*signature.Attached{d.update.Present}
	if d.subject.From != nil {
		source := signature.To(d.subject.Digest, d.subject.From)
		places = append(places, source)
		group.Go(func() error { return d.update.Carry(ctx, source) })
	}
	if p.signer == nil {
		return group.Wait()
	}
	unlessFound := func(find func(*signature.Attached) (signature.Search, error), need func()) {
		group.Go(func() error {
			for _, place := range places {
				if search, err := find(place); err != nil || search.Found {
					return err
				}
			}
			d.mu.Lock()
			defer d.mu.Unlock()
			need()
			return nil
		})
	}
	unlessFound(func(a *signature.Attached) (signature.Search, error) {
		return a.FindLegacy(ctx, p.verifier, p.repository)
	}, func() { d.needsLegacy = true })
	for _, said := range append([]Attestation{{signature.ImageSignature, []byte("{}")}}, d.subject.Attestations...) {
		unlessFound(func(a *signature.Attached) (signature.Search, error) {
			return a.FindBundle(ctx, p.verifier, said.PredicateType)
		}, func() { d.statements = append(d.statements, said) })
	}
	return group.Wait()
}

func (p *Plan) seal(ctx context.Context, d *digestPlan) error {
	group, ctx := errgroup.WithContext(ctx)
	if d.needsLegacy {
		group.Go(func() error {
			payload := signature.Payload(p.repository, d.subject.Digest)
			seal, err := p.signer.sealPayload(ctx, payload)
			if err != nil {
				return err
			}
			return d.update.AddLegacy(payload, seal, p.verifier)
		})
	}
	for _, said := range d.statements {
		group.Go(func() error {
			statement, err := signature.Statement(d.subject.Digest, said.PredicateType, said.Predicate)
			if err != nil {
				return fmt.Errorf("the attestation %s is not JSON: %w", said.PredicateType, err)
			}
			seal, err := p.signer.sealStatement(ctx, statement)
			if err != nil {
				return err
			}
			return d.update.AddBundle(said.PredicateType, statement, seal, p.verifier)
		})
	}
	return group.Wait()
}
