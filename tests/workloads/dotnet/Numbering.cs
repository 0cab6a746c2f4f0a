// Gives an assembly a PDB in which each byte of each method's IL has a line of its own.
using System.Collections.Immutable;
using System.IO;
using System.Linq;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;

static class Numbering
{
    public static void WritePdb(string assembly)
    {
        using var image = new PEReader(File.OpenRead(assembly));
        DebugDirectoryEntry entry = image.ReadDebugDirectory().First(e => e.IsPortableCodeView);
        var id = new BlobContentId(image.ReadCodeViewDebugDirectoryData(entry).Guid, entry.Stamp);

        var points = new BlobBuilder();
        points.WriteBytes(new byte[] { 0, 0, 0, 1, 1, 1 });
        for (int line = 2; line < 2000; line++)
            points.WriteBytes(new byte[] { 1, 0, 1, 2, 0 });
        var tables = new MetadataBuilder();
        DocumentHandle file = tables.AddDocument(tables.GetOrAddDocumentName("/a/Library.cs"), default, default, default);
        BlobHandle blob = tables.GetOrAddBlob(points);
        int[] rows = new int[MetadataTokens.TableCount];
        rows[(int)TableIndex.MethodDef] = image.GetMetadataReader().MethodDefinitions.Count;
        for (int row = 0; row < rows[(int)TableIndex.MethodDef]; row++)
            tables.AddMethodDebugInformation(file, blob);

        var pdb = new BlobBuilder();
        new PortablePdbBuilder(tables, rows.ToImmutableArray(), default, _ => id).Serialize(pdb);
        File.WriteAllBytes(Path.ChangeExtension(assembly, "pdb"), pdb.ToArray());
    }
}
