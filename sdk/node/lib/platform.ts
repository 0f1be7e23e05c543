/** The name of the native part for this kind of machine. */
export const addonFile = `latchd.${process.platform}-${process.arch}.node`;
