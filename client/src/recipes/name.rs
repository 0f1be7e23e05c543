/// A name that nothing else has.
pub(crate) fn random_name() -> String {
    format!("{:032x}", rand::random::<u128>())
}
