public class TemporaryFileTest {
    @org.junit.Test
    public void isMade() throws java.io.IOException {
        org.junit.Assert.assertTrue(java.io.File.createTempFile("one", null).delete());
    }
}
