/** A service's instances or a group's members, after a change. */
export interface Roster<T> {
  /** All of them, by id. */
  all: ReadonlyMap<string, T>;
  /** Those that are new since the last update. */
  joined: T[];
  /** Those that differ since the last update. */
  changed: T[];
  /** Those that are gone since the last update. */
  gone: T[];
}

/** @internal Gives a function that completes each change with the entries that there are after it. */
export function followRoster<T extends { id: string }>(): (change: Omit<Roster<T>, "all">) => Roster<T> {
  const all = new Map<string, T>();
  return (change) => {
    for (const { id } of change.gone) all.delete(id);
    for (const entry of [...change.joined, ...change.changed]) all.set(entry.id, entry);
    return { all: new Map(all), ...change };
  };
}
