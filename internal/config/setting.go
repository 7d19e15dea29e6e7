// Package config reads settings from flags, EVERYARCH_* variables and everyarch.yaml.
package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// Prefix starts the name of every variable.
const Prefix = "EVERYARCH_"

// Shape is how a setting's value is written.
type Shape int

// The shapes.
const (
	Single   Shape = iota // one value
	Switch                // true or false
	List                  // repeated, or joined by commas
	Repeated              // repeated, one a line in a variable: a value may hold commas
)

// Entry is one row of the table of settings.
type Entry struct {
	Flag string
	// Key is the name in everyarch.yaml, where it is not Flag. Either works as a key and as a variable.
	Key     string
	Shape   Shape
	Default string
	// Usage is the help text. A word in backquotes names the value.
	Usage string
	// IsPath makes a relative value in everyarch.yaml relative to that file.
	IsPath bool

	validate func([]string) error
}

// Setting is an Entry whose value has a type.
type Setting[T any] struct {
	*Entry
	parse func([]string) (T, error)
}

var table []*Entry

// Table returns every setting, sorted by flag.
func Table() []*Entry {
	return slices.SortedFunc(slices.Values(table), func(a, b *Entry) int { return strings.Compare(a.Flag, b.Flag) })
}

// define adds a row to the table.
func define[T any](entry Entry, parse func([]string) (T, error)) Setting[T] {
	if entry.Key == "" {
		entry.Key = entry.Flag
	}
	entry.validate = func(values []string) error {
		_, err := parse(values)
		return err
	}
	table = append(table, &entry)
	return Setting[T]{&entry, parse}
}

// single defines a setting with one value. Unset, it has T's zero value.
func single[T any](entry Entry, parse func(string) (T, error)) Setting[T] {
	return define(entry, func(values []string) (value T, err error) {
		if len(values) == 0 {
			return value, nil
		}
		return parse(values[0])
	})
}

// each defines a List or Repeated setting whose values are parsed one by one.
func each[T any](entry Entry, parse func(string) (T, error)) Setting[[]T] {
	if entry.Shape == Single {
		entry.Shape = List
	}
	return define(entry, func(values []string) (parsed []T, err error) {
		for _, text := range values {
			value, err := parse(text)
			if err != nil {
				return nil, err
			}
			parsed = append(parsed, value)
		}
		return parsed, nil
	})
}

// onOff defines a Switch.
func onOff(entry Entry) Setting[bool] {
	entry.Shape = Switch
	return single(entry, func(text string) (bool, error) {
		switch strings.ToLower(text) {
		case "yes", "on":
			return true, nil
		case "no", "off":
			return false, nil
		}
		on, err := strconv.ParseBool(text)
		if err != nil {
			return false, fmt.Errorf("%q is not true or false", text)
		}
		return on, nil
	})
}

func asText(text string) (string, error) { return text, nil }

func oneOf[T ~string](choices ...T) func(string) (T, error) {
	return func(text string) (T, error) {
		if !slices.Contains(choices, T(text)) {
			return "", fmt.Errorf("%q is not one of %q", text, choices)
		}
		return T(text), nil
	}
}

// In returns the setting's value. Load has validated it, if the command takes the setting.
func (s Setting[T]) In(c *Config) T {
	value, _ := s.parse(c.values(s.Entry))
	return value
}

// InFile returns what everyarch.yaml alone says, whatever a flag or variable overrides it with.
func (s Setting[T]) InFile(c *Config) (value T, found bool) {
	written, found := c.file.settings[s.Key]
	value, _ = s.parse(written.values)
	return value, found
}

// Variables returns the names of the variables that set the entry.
func (e *Entry) Variables() []string {
	variable := func(name string) string { return Prefix + strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }
	return slices.Compact([]string{variable(e.Flag), variable(e.Key)})
}

// AddFlags makes entries flags of a command.
func AddFlags(flags *pflag.FlagSet, entries ...*Entry) {
	for _, e := range entries {
		switch {
		case flags.Lookup(e.Flag) != nil:
		case e.Shape == Switch:
			flags.Bool(e.Flag, e.Default == "true", e.Usage)
		case e.Shape == Single:
			flags.String(e.Flag, e.Default, e.Usage)
		default:
			flags.StringArray(e.Flag, strings.Fields(e.Default), e.Usage)
		}
	}
}
