package filetree

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"
)

// selection is the state of include and exclude patterns at one path of a walk.
// It is not safe for parallel use.
type selection struct {
	include, exclude         *patternmatcher.PatternMatcher
	includeInfo, excludeInfo patternmatcher.MatchInfo
	path                     string
	included, excluded       bool
	selected                 bool
}

func newSelection(include, exclude []string) (s selection, err error) {
	if len(include) > 0 {
		if s.include, err = patternmatcher.New(include); err != nil {
			return s, fmt.Errorf("patterns %q: %w", include, err)
		}
	}
	if len(exclude) > 0 {
		if s.exclude, err = patternmatcher.New(exclude); err != nil {
			return s, fmt.Errorf("patterns %q: %w", exclude, err)
		}
	}
	return s, nil
}

// enter returns the state at a child.
func (s selection) enter(name string) (_ selection, err error) {
	s.included = true
	if s.include != nil || s.exclude != nil {
		s.path = path.Join(s.path, name)
	}
	if s.include != nil {
		if s.included, s.includeInfo, err = s.include.MatchesUsingParentResults(s.path, s.includeInfo); err != nil {
			return s, err
		}
	}
	if s.exclude != nil {
		s.excluded, s.excludeInfo, err = s.exclude.MatchesUsingParentResults(s.path, s.excludeInfo)
	}
	s.selected = s.included && !s.excluded
	return s, err
}

// mayHoldMore reports whether anything below this directory can be selected.
func (s selection) mayHoldMore() bool {
	return (s.included || s.reaches(s.include, false)) && (!s.excluded || s.reaches(s.exclude, true))
}

// reaches reports whether a plain pattern, or one that starts with "!", can match below this directory.
func (s selection) reaches(matcher *patternmatcher.PatternMatcher, negated bool) bool {
	return slices.ContainsFunc(matcher.Patterns(), func(pattern *patternmatcher.Pattern) bool {
		literal := filepath.ToSlash(pattern.String())
		if wildcard := strings.IndexAny(literal, `*?[^\`); wildcard >= 0 {
			literal = literal[:wildcard]
		}
		dir := s.path + "/"
		return pattern.Exclusion() == negated && (strings.HasPrefix(literal, dir) || strings.HasPrefix(dir, literal))
	})
}
