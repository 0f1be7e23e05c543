package latchd;

import java.util.List;
import java.util.Optional;

/**
 * One page of a node's children.
 *
 * @param names in order, and relative to the node
 * @param next what to give to {@link Option#after} for the next page, if there is one
 */
public record Listing(List<String> names, Optional<String> next, Stat stat) {}
